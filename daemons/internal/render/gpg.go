package render

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

const (
	gpgBegin = "-----BEGIN PGP MESSAGE-----"
	gpgEnd   = "-----END PGP MESSAGE-----"
)

// Decrypt returns a copy of v in which each PGP message within text is replaced
// by its plain text, which is bytes if it is not UTF-8. Keys are left as they are.
func (r *Renderer) Decrypt(ctx context.Context, v any) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, r.opts.Timeout)
	defer cancel()
	d := decrypter{Options: r.opts, plain: map[string]string{}, copies: map[any]any{}}
	defer func() { d.agent.leave(ctx) }()
	return d.value(ctx, v, 0)
}

// decrypter is one call of Decrypt. It handles each message and each container
// once, however often aliases repeat them.
type decrypter struct {
	Options
	plain  map[string]string
	copies map[any]any
	agent  *agentUse // from the first message on
}

func (d *decrypter) value(ctx context.Context, v any, depth int) (any, error) {
	if depth > value.MaxDepth {
		return nil, fmt.Errorf("gpg: %w", jinja.ErrTooDeep)
	}
	switch x := v.(type) {
	case string:
		return d.text(ctx, v, x)
	case []byte:
		return d.text(ctx, v, string(x))
	case *value.List:
		if d.copies[x] == nil {
			out := value.NewList()
			d.copies[x] = out
			for _, item := range x.Items {
				item, err := d.value(ctx, item, depth+1)
				if err != nil {
					return nil, err
				}
				out.Append(item)
			}
		}
		return d.copies[x], nil
	case *value.Map:
		if d.copies[x] == nil {
			out := value.MakeMap(x.Len())
			d.copies[x] = out
			for key, item := range x.All() {
				item, err := d.value(ctx, item, depth+1)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", value.Str(key), err)
				}
				out.Set(key, item)
			}
		}
		return d.copies[x], nil
	}
	return v, nil
}

// text returns original if it holds no message.
func (d *decrypter) text(ctx context.Context, original any, text string) (any, error) {
	var out strings.Builder
	rest := text
	for {
		before, after, _ := strings.Cut(rest, gpgBegin)
		body, after, found := strings.Cut(after, gpgEnd)
		if !found {
			break
		}
		// A message given on a command line has its newlines escaped, as is the one after it.
		if strings.Contains(body, `\n`) {
			body, after = strings.ReplaceAll(body, `\n`, "\n"), strings.ReplaceAll(after, `\n`, "\n")
		}
		plain, err := d.message(ctx, gpgBegin+body+gpgEnd)
		if err != nil {
			return nil, err
		}
		if d.MaxBytes -= len(plain); d.MaxBytes < 0 {
			return nil, fmt.Errorf("gpg: %w", jinja.ErrTooLarge)
		}
		out.WriteString(before)
		out.WriteString(plain)
		rest = after
	}
	if len(rest) == len(text) {
		return original, nil
	}
	if text = strings.TrimRight(out.String()+rest, "\n"); utf8.ValidString(text) {
		return text, nil
	}
	return []byte(text), nil
}

func (d *decrypter) message(ctx context.Context, cipher string) (string, error) {
	if plain, ok := d.plain[cipher]; ok {
		return plain, nil
	}
	if d.GPGKeyDir == "" {
		return "", errors.New("gpg: gpg_keydir is not set")
	}
	if d.agent == nil {
		d.agent = useAgent(ctx, d.GPGKeyDir, d.Log)
	}
	result, err := proc.Run(ctx, proc.Cmd{
		Args:  []string{"gpg", "--homedir", d.GPGKeyDir, "--status-fd", "2", "--no-tty", "--batch", "-d"},
		Stdin: []byte(cipher),
	})
	plain := string(result.Stdout)
	// gpg also exits with a failure when it merely cannot check a signature, and
	// it writes output before it finds a message altered. Its status lines tell.
	status := string(result.Stderr)
	switch {
	case err != nil:
		return "", fmt.Errorf("gpg: %w", err)
	case result.Truncated:
		return "", fmt.Errorf("gpg: %w", jinja.ErrTooLarge)
	case result.ExitCode == 0 || strings.Contains(status, "[GNUPG:] DECRYPTION_OKAY"):
	case !d.GPGMayFail:
		return "", fmt.Errorf("gpg could not decrypt a message: %s", complaints(status))
	default:
		d.Log.Warn("Leaving a message that gpg could not decrypt", "cause", complaints(status))
		plain = cipher
	}
	d.plain[cipher] = plain
	return plain, nil
}

// complaints keeps what gpg wrote for people.
func complaints(stderr string) string {
	var lines []string
	for line := range strings.Lines(stderr) {
		if line, ok := strings.CutPrefix(line, "gpg: "); ok {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "; ")
}
