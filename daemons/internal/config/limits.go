package config

import "time"

// Limits bounds what a daemon holds. Sizes are in bytes.
type Limits struct {
	MaxEventSize        int           `salt:"max_event_size" default:"1048576" min:"1" doc:"Bytes past which an event's values are trimmed."`
	IPCWriteBuffer      int           `salt:"ipc_write_buffer" default:"33554432" min:"1" doc:"Bytes queued for one subscriber before it is disconnected. 0 and dynamic mean the default."`
	IPCTotalWriteBuffer int           `salt:"ipc_total_write_buffer" default:"134217728" min:"1" doc:"Bytes queued for all subscribers of one publisher. Past it, the one furthest behind is disconnected. Unless set, it is at least ipc_write_buffer."`
	IPCFraming          string        `salt:"ipc_framing" default:"bare" oneof:"bare prefixed" doc:"How events are framed for subscribers: bare as in Salt 3008, or prefixed with their length as in late 3006."`
	MaxRequestSize      int           `salt:"max_request_size" default:"67108864" min:"1" doc:"Bytes in one request. A larger one is refused."`
	RequestBufferSize   int           `salt:"request_buffer_size" default:"268435456" min:"1" doc:"Bytes of memory that requests may take before the master pauses reading. Unless set, it is at least max_request_size."`
	IOProgressTimeout   time.Duration `salt:"io_progress_timeout" default:"60" min:"0.001" doc:"Time for which a begun message or write may make no progress before its connection is closed."`
	MaxConnections      int           `salt:"max_connections" default:"32768" min:"1" doc:"Open connections on one listening socket."`
	MaxCommandOutput    int           `salt:"max_command_output" default:"33554432" min:"1" doc:"Bytes kept of one command's output."`
	ArchiveMaxSize      int           `salt:"archive_max_size" default:"68719476736" min:"0" doc:"Bytes that one archive may unpack to. A larger one is refused before anything is written. 0 means no limit."`
	RenderTimeout       time.Duration `salt:"render_timeout" default:"60" min:"0.001" doc:"Time that one template may take."`
	RenderMaxSize       int           `salt:"render_max_size" default:"268435456" min:"1" doc:"Bytes that one template may produce."`
}

const defaultIPCWriteBuffer = 32 << 20

func (*Limits) prepare(l *loader) error {
	if v := l.opts.Get("ipc_write_buffer"); v == "dynamic" || v == int64(0) || v == "0" {
		l.opts.Set("ipc_write_buffer", defaultIPCWriteBuffer)
	}
	return nil
}

func (m *Limits) finish(l *loader) error {
	if err := l.cover("ipc_total_write_buffer", &m.IPCTotalWriteBuffer, "ipc_write_buffer", m.IPCWriteBuffer); err != nil {
		return err
	}
	return l.cover("request_buffer_size", &m.RequestBufferSize, "max_request_size", m.MaxRequestSize)
}

// cover makes sure that a total has room for one of its parts.
func (l *loader) cover(totalName string, total *int, partName string, part int) error {
	if *total >= part {
		return nil
	}
	if l.given.Get(totalName) != nil {
		return l.errorf(totalName, "must be at least %s, which is %d", partName, part)
	}
	*total = part
	l.opts.Set(totalName, part)
	return nil
}
