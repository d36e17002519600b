package client

import (
	"errors"
	"strconv"
	"strings"
)

// BatchSize is a count, or a percentage of the minions. It can be a flag.
type BatchSize struct {
	Count   int
	Percent float64
}

// Set reads a size such as 10 or 25%.
func (b *BatchSize) Set(text string) (err error) {
	*b = BatchSize{}
	if strings.Contains(text, "%") {
		b.Percent, err = strconv.ParseFloat(strings.Trim(text, "%"), 64)
	} else {
		b.Count, err = strconv.Atoi(text)
	}
	if err != nil || !b.Given() {
		return errors.New("it must be a positive number or percentage, such as 10 or 25%")
	}
	return nil
}

func (b *BatchSize) String() string { return strconv.Itoa(b.Count) }

// Type names a flag's value in its help.
func (*BatchSize) Type() string { return "SIZE" }

// Given reports whether the size has been set.
func (b *BatchSize) Given() bool { return b.Count > 0 || b.Percent > 0 }

// Of returns what the size comes to for so many minions.
func (b *BatchSize) Of(minions int) int {
	return max(b.Count, int(min(b.Percent, 100)*float64(minions)/100), 1)
}
