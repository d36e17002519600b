package postgres

import (
	"strings"
	"testing"
)

func TestVerifiers(t *testing.T) {
	// The password and salt of RFC 7677's example.
	const stored = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
	for _, c := range []struct {
		password string
		method   any
		want     string
	}{
		{"pencil", nil, stored}, {"pencil", "scram-sha-256", stored}, {stored, "md5", stored},
		{"pencil", true, "md5"}, {"pen", nil, "md5"}, {"pen", "scram-sha-256", "SCRAM-SHA-256$4096:"},
		{"pen\u00adcil", "scram-sha-256", "The password holds an invisible"}, {"pencil", false, "encrypted must be"},
	} {
		got, err := verifier("user", c.password, stored, c.method)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) || got == stored && c.want != stored {
			t.Errorf("%q by %v gives %s", c.password, c.method, got)
		}
	}
}
