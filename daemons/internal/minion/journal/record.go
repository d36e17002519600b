package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A job's file is the line "brine-job 1", a frame {master, job, extra} and, once
// the job has ended, a frame {finished, result}. A frame is the length and the
// CRC-32 of a msgpack map, each 4 bytes big-endian, and then the map.
//
// Every later release must read this. One may add keys; any other change takes
// a new version.
const (
	magic     = "brine-job "
	version   = 1
	frameHead = 8
)

var errNewer = errors.New("it is in a newer format")

// Record is what is kept of a job.
type Record struct {
	Master   string     // host:port of the master that is owed the result
	Job      *value.Map // the publication
	Extra    *value.Map // fields to lay over the return; may be nil
	Result   *value.Map // nil until the job has ended
	Finished time.Time
}

// encode returns a whole file, and where its result begins.
func (r *Record) encode() (data []byte, resultAt int, err error) {
	data, err = appendFrame(fmt.Appendf(nil, "%s%d\n", magic, version), value.NewMap("master", r.Master, "job", r.Job, "extra", r.Extra))
	if resultAt = len(data); err == nil && r.Result != nil {
		data, err = appendFrame(data, value.NewMap("finished", r.Finished.UnixMilli(), "result", r.Result))
	}
	return data, resultAt, err
}

func appendFrame(data []byte, m *value.Map) ([]byte, error) {
	body, err := pack.Encode(m)
	if err != nil {
		return nil, err
	}
	if len(body) > math.MaxInt32 {
		return nil, errors.New("it is above 2 GiB")
	}
	data = binary.BigEndian.AppendUint32(data, uint32(len(body)))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(body))
	return append(data, body...), nil
}

// decode returns both a record and an error if only the result is damaged.
func decode(data []byte) (*Record, error) {
	line, data, whole := bytes.Cut(data, []byte("\n"))
	digits, ours := bytes.CutPrefix(line, []byte(magic))
	n, err := strconv.Atoi(string(digits))
	switch {
	case !whole || !ours || err != nil || n < 1:
		return nil, errors.New("it does not begin as a job's file does")
	case n > version:
		return nil, fmt.Errorf("%w, version %d", errNewer, n)
	}
	head, data, err := cutFrame(data, "job")
	if err != nil {
		return nil, err
	}
	r := &Record{Master: head.Text("master"), Job: head.Map("job"), Extra: head.Map("extra")}
	if len(data) == 0 {
		return r, nil
	}
	end, _, err := cutFrame(data, "result")
	if err == nil {
		r.Result, r.Finished = end.Map("result"), time.UnixMilli(end.Int("finished"))
	}
	return r, err
}

// cutFrame returns the first frame, which must have a map under key, and what follows it.
func cutFrame(data []byte, key string) (*value.Map, []byte, error) {
	if len(data) < frameHead || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-frameHead) {
		return nil, nil, fmt.Errorf("its %s is half written", key)
	}
	end := frameHead + int(binary.BigEndian.Uint32(data))
	body := data[frameHead:end]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(data[4:]) {
		return nil, nil, fmt.Errorf("its %s does not match its checksum", key)
	}
	v, err := pack.DecodeLoose(body, pack.Limits{MaxBytes: len(body)})
	m, _ := v.(*value.Map)
	if err != nil || m.Map(key) == nil {
		return nil, nil, errors.Join(fmt.Errorf("its %s is malformed", key), err)
	}
	return m, data[end:], nil
}
