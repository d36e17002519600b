package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/brine/brine/daemons/internal/sys"
)

// Remembered is how many of the latest jids [Journal.Seen] knows.
const Remembered = 4096

// The file of jids is a header and a ring of slots, each 32 bytes: a serial
// number from 1, big-endian, and the start of the jid's SHA-256. Its size is
// fixed, so it needs no compacting, and a bad slot costs only itself.
const (
	seenHeader = "brine-seen 1\n"
	slotSize   = 32
	seenSize   = slotSize * (1 + Remembered)
)

var errTaken = errors.New("another minion uses it; give each its own cachedir")

type digest [slotSize - 8]byte

func digestOf(jid string) digest {
	sum := sha256.Sum256([]byte(jid))
	return digest(sum[:])
}

// seen is the latest jids. Its file is also the journal's lock.
type seen struct {
	log *slog.Logger

	mu     sync.Mutex
	file   *os.File // nil if there is none
	serial uint64
	ring   [Remembered]digest // small enough to search whole
}

func newSeen(log *slog.Logger) *seen { return &seen{log: log} }

func (s *seen) open(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if errors.Is(sys.Flock(int(f.Fd()), sys.LOCK_EX|sys.LOCK_NB), syscall.EWOULDBLOCK) {
		return errors.Join(errTaken, f.Close())
	}
	s.file = f
	data := make([]byte, seenSize)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(data, []byte(seenHeader)) {
		s.load(data[slotSize:])
	} else if n > 0 {
		s.log.Error("The list of jobs that have run cannot be read, and starts afresh", "file", path)
		clear(data)
	}
	// Written whole, it has its blocks before the disk fills up.
	copy(data, seenHeader)
	_, err = f.WriteAt(data, 0)
	return err
}

func (s *seen) load(slots []byte) {
	for i := range s.ring {
		slot := slots[i*slotSize:][:slotSize]
		if serial := binary.BigEndian.Uint64(slot); serial > 0 && serial%Remembered == uint64(i) {
			s.serial, s.ring[i] = max(s.serial, serial), digest(slot[8:])
		}
	}
}

// Seen reports whether a jid has come before, and notes that it has now.
func (s *seen) Seen(jid string) bool {
	d := digestOf(jid)
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.ring[:], d) {
		return true
	}
	s.serial++
	i := s.serial % Remembered
	s.ring[i] = d
	if s.file != nil {
		if _, err := s.file.WriteAt(append(binary.BigEndian.AppendUint64(nil, s.serial), d[:]...), int64(slotSize*(1+i))); err != nil {
			s.log.Error("Cannot note on disk that a job has come", "jid", jid, "error", err)
		}
	}
	return false
}

// Close releases the folder.
func (s *seen) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close() // every write has been checked
		s.file = nil
	}
}
