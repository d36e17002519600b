package web

import (
	"cmp"
	"testing"
)

func TestRedactText(t *testing.T) {
	for text, want := range map[string]string{
		"a https://token@h/r and HTTP://u:p@ss@h/r@v1": "a https://<redacted>@h/r and HTTP://<redacted>@h/r@v1",
		"https://u:p/w@h/r":                            "https://<redacted>@h/r",
		"socks5://u:p@h:1080":                          "socks5://<redacted>@h:1080",
		"ssh://git@h:22/r@v1":                          "",
		"git+https://h:8443/r@v1":                      "",
		"https://[::1]/r@v1":                           "",
		"https://h/r by me@h":                          "",
	} {
		if got := RedactText(text); got != cmp.Or(want, text) {
			t.Errorf("%s became %s", text, got)
		}
	}
}
