package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// SQLite's write-ahead log is a header, and frames that each hold a page. A frame
// repeats the header's salt, and has a checksum of everything up to its end.
const (
	logHeaderSize   = 32
	frameHeaderSize = 24
	logMagic        = 0x377f0682 // plus 1 if checksums are big-endian
	maxPageSize     = 64 << 10
)

// checkLog fails for a log in which SQLite would skip commits without a word: it
// takes the first bad frame for the end, as after a loss of power.
func checkLog(path string) error {
	at, err := findDamage(path)
	if err != nil || at < 0 {
		return err
	}
	// A log that another process is writing can look damaged, but not twice in one place.
	if again, err := findDamage(path); err != nil || again != at {
		return err
	}
	return fmt.Errorf("%w (its -wal file is bad from byte %d; moving only that aside loses the latest writes)", ErrDamaged, at)
}

// findDamage returns the offset of a bad header, or of a bad frame that is followed
// by two commits, or else -1. The first of those was synced before the second began.
func findDamage(path string) (int64, error) {
	f, err := os.Open(path) // SQLite has no lock on this file for the close to drop
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	} else if err != nil {
		return -1, err
	}
	defer f.Close()
	r, header := bufio.NewReaderSize(f, 64<<10), make([]byte, logHeaderSize)
	if _, err = io.ReadFull(r, header); err == nil {
		_, err = r.Peek(1) // a header alone holds nothing
	}
	if err != nil {
		return -1, unlessEnd(err)
	}
	magic, pageSize, salt := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[8:]), header[16:24]
	sum := logSum{bigEndian: magic&1 == 1}
	if sum.add(header[:24]); magic&^1 != logMagic || !sum.is(header[24:]) || pageSize > maxPageSize || pageSize%minPageSize != 0 {
		return 0, nil
	}
	frame, bad, commits := make([]byte, frameHeaderSize+pageSize), int64(-1), 0
	for at := int64(logHeaderSize); commits < 2; at += int64(len(frame)) {
		if _, err := io.ReadFull(r, frame); err != nil {
			return -1, unlessEnd(err)
		}
		current := bytes.Equal(frame[8:16], salt) // the others are left from an earlier use of the file
		if bad < 0 {
			sum.add(frame[:8])
			if sum.add(frame[frameHeaderSize:]); !current || !sum.is(frame[16:]) {
				bad = at
			}
		}
		if bad >= 0 && current && binary.BigEndian.Uint32(frame[4:]) != 0 {
			commits++
		}
	}
	return bad, nil
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

type logSum struct {
	bigEndian bool
	a, b      uint32
}

func (s *logSum) add(data []byte) {
	for ; len(data) > 0; data = data[8:] {
		x, y := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
		if s.bigEndian {
			x, y = binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
		}
		s.a += x + s.b
		s.b += y + s.a
	}
}

func (s *logSum) is(stored []byte) bool {
	return s.a == binary.BigEndian.Uint32(stored) && s.b == binary.BigEndian.Uint32(stored[4:])
}
