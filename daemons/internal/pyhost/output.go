package pyhost

import (
	"bytes"
	"fmt"
	"strings"
)

const (
	// maxLogged bounds what is logged of one call's standard output, and maxQuoted
	// what is kept of the end of a child's standard error.
	maxLogged = 64 << 10
	maxQuoted = 2 << 10
	// recordCost is what a record takes in a log besides its text.
	recordCost = 128
)

// spend counts a call's output, and kills a child that floods. It returns the sum so far.
func (c *child) spend(size int) int64 {
	sum := c.spent.Add(int64(size))
	if limit := c.host.cfg.MaxCommandOutput; sum > int64(limit) {
		c.kill(fmt.Errorf("the Python process printed and logged more than max_command_output, which is %d bytes", limit))
	}
	return sum
}

// printed logs a child's standard output.
type printed struct{ *child }

func (p printed) Write(text []byte) (int, error) {
	if sum := p.spend(len(text)); sum <= maxLogged {
		p.host.log.Info("Python printed", "text", readable(text))
	} else if sum-int64(len(text)) <= maxLogged {
		p.host.log.Info("Python printed more than is logged of one call")
	}
	return len(text), nil
}

// complaints keeps the end of a child's standard error, which tells why it crashed.
type complaints struct {
	*child
	last []byte
}

func (c *complaints) Write(text []byte) (int, error) {
	c.spend(len(text))
	c.last = append(c.last, text...)
	c.last = c.last[:copy(c.last, c.last[max(len(c.last)-maxQuoted, 0):])]
	return len(text), nil
}

func readable(text []byte) string { return strings.ToValidUTF8(string(bytes.TrimSpace(text)), "") }
