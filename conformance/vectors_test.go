package conformance

import (
	"bytes"
	"crypto/rsa"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/framing/zmtp"
)

// recording is one file of vectors. testdata/README.md describes the fields.
type recording struct {
	Keys    map[string]struct{ Private, Public string }
	Vectors []vector

	master, minion *crypt.PrivateKey
}

type vector struct {
	Kind, Name, Failure      string
	Algorithm, Secret, Nonce string
	Input, Message, Reply    hexBytes
	Before                   []hexBytes
	SignIn                   *vector `json:"sign_in"`
	Want                     any
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// vectorKinds says how each kind is replayed, and how many of it a file must
// have to be accepted and to be refused.
var vectorKinds = map[string]struct {
	replay    func(*recording, *testing.T, vector) (any, error)
	good, bad int
}{
	"fingerprint":     {(*recording).fingerprint, 4, 0},
	"x931":            {(*recording).x931, 1, 8},
	"oaep":            {(*recording).oaep, 2, 8},
	"signature":       {(*recording).signature, 2, 8},
	"crypticle":       {(*recording).crypticle, 4, 12},
	"zmtp":            {(*recording).handshake, 4, 6},
	"event":           {(*recording).event, 3, 5},
	"sign-in request": {(*recording).signInRequest, 3, 6},
	"sign-in reply":   {(*recording).signInReply, 3, 10},
	"request":         {(*recording).request, 2, 5},
	"reply":           {(*recording).reply, 2, 3},
	"pillar reply":    {(*recording).reply, 1, 3},
	"publish":         {(*recording).publish, 1, 6},
	"hello":           {(*recording).hello, 1, 3},
}

// failureClass names an error as the vectors do.
func failureClass(err error) string {
	if err == nil {
		return ""
	}
	for class, causes := range map[string][]error{
		"authentication": {crypt.ErrAuthentication, rsa.ErrDecryption, errSignsInAgain},
		"dropped":        {channel.ErrBadPublish},
		"full":           {channel.ErrFull},
		"malformed":      {event.ErrMalformed, ipc.ErrNotFrame},
		"master key":     {channel.ErrMasterKey},
		"pending":        {channel.ErrPending},
		"protocol":       {zmtp.ErrProtocol},
		"refused":        {channel.ErrRefused},
		"rejected":       {channel.ErrRejected},
		"too deep":       {pack.ErrTooDeep},
		"too large":      {pack.ErrTooLarge, zmtp.ErrTooLarge},
		"truncated":      {io.ErrUnexpectedEOF},
	} {
		for _, cause := range causes {
			if errors.Is(err, cause) {
				return class
			}
		}
	}
	if strings.Contains(err.Error(), "does not answer this request") {
		return "nonce"
	}
	return "unknown"
}

// It is not parallel, since it chooses the nonces that crypto/rand yields.
func TestRecordedVectors(t *testing.T) {
	for _, release := range []string{"3008", "3006"} {
		r := readRecording(t, "testdata/vectors-"+release+".json")
		good, bad := map[string]int{}, map[string]int{}
		for _, v := range r.Vectors {
			if v.Failure == "" {
				good[v.Kind]++
			} else {
				bad[v.Kind]++
			}
			t.Run(release+"/"+v.Kind+"/"+v.Name, func(t *testing.T) {
				got, err := vectorKinds[v.Kind].replay(r, t, v)
				if class := failureClass(err); class != v.Failure {
					t.Fatalf("the failure is %q (%v), want %q", class, err, v.Failure)
				}
				if err == nil && !reflect.DeepEqual(asJSON(got), v.Want) {
					t.Errorf("got %v, want %v", got, v.Want)
				}
			})
		}
		for name, kind := range vectorKinds {
			if good[name] < kind.good || bad[name] < kind.bad {
				t.Errorf("%s has %d good and %d bad vectors of kind %s, want at least %d and %d", release, good[name], bad[name], name, kind.good, kind.bad)
			}
		}
	}
}

func readRecording(t *testing.T, path string) *recording {
	r := new(recording)
	text, err := os.ReadFile(path)
	fleettest.Check(t, errors.Join(err, json.Unmarshal(text, r)))
	for name, key := range map[string]**crypt.PrivateKey{"master": &r.master, "minion": &r.minion} {
		pair := r.Keys[name]
		*key, err = crypt.ParsePrivateKey([]byte(pair.Private))
		fleettest.Check(t, err)
		if string((*key).PEM()) != pair.Private || (*key).Public().PEM()+"\n" != pair.Public {
			t.Errorf("%s: the %s's keys are not written as they were read", path, name)
		}
	}
	return r
}

// asJSON returns v as encoding/json would have decoded it.
func asJSON(v any) any {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case *value.Map:
		object := map[string]any{}
		for key, item := range v.All() {
			object[value.Str(key)] = asJSON(item)
		}
		return object
	case *value.List:
		items, _ := value.Items(v)
		array := []any{}
		for _, item := range items {
			array = append(array, asJSON(item))
		}
		return array
	}
	return v
}

// sameBytes passes on err, or else compares.
func sameBytes(got, want []byte, err error) error {
	if err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("got %x, want %x", got, want)
	}
	return err
}

func (r *recording) fingerprint(_ *testing.T, v vector) (any, error) {
	hash, err := crypt.Hash(v.Algorithm)
	if err != nil {
		return nil, err
	}
	return crypt.Fingerprint(hash, r.Keys["minion"].Public), nil
}

func (r *recording) x931(_ *testing.T, v vector) (any, error) {
	if err := r.minion.Public().VerifyX931(v.Message, v.Input); err != nil {
		return nil, err
	}
	sig, err := r.minion.SignX931(v.Message)
	return nil, sameBytes(sig, v.Input, err)
}

func (r *recording) signature(_ *testing.T, v vector) (any, error) {
	if err := r.minion.Public().Verify(crypt.Signing(v.Algorithm), v.Message, v.Input); err != nil {
		return nil, err
	}
	sig, err := r.minion.Sign(crypt.Signing(v.Algorithm), v.Message)
	return nil, sameBytes(sig, v.Input, err)
}

func (r *recording) oaep(_ *testing.T, v vector) (any, error) {
	plain, err := r.minion.Decrypt(crypt.Encryption(v.Algorithm), v.Input)
	return nil, sameBytes(plain, v.Message, err)
}

func (r *recording) crypticle(t *testing.T, v vector) (any, error) {
	plain, err := v.secret(t).Open(v.Input)
	return nil, sameBytes(plain, v.Message, err)
}

func (v vector) secret(t *testing.T) *crypt.Secret {
	secret, err := crypt.ParseSecret([]byte(v.Secret))
	fleettest.Check(t, err)
	return secret
}

func (r *recording) handshake(t *testing.T, v vector) (any, error) {
	reader := zmtp.NewReader(bytes.NewReader(v.Input), zmtp.Options{})
	if _, err := reader.Greeting(); err != nil {
		return nil, err
	}
	m, err := reader.Next()
	if err != nil {
		return nil, err
	}
	socketType, err := m.Ready()
	if socketType == "SUB" {
		m, err = reader.Next()
		if topic, add, ok := m.Subscription(); len(topic) > 0 || !add || !ok {
			t.Errorf("%+v does not subscribe to everything", m)
		}
	}
	return socketType, err
}

func (r *recording) event(_ *testing.T, v vector) (any, error) {
	frame, err := ipc.NewReader(bytes.NewReader(v.Input), ipc.Options{}).Next()
	if err != nil {
		return nil, err
	}
	body, _ := frame.Body.Bytes()
	packed, err := event.Parse(body)
	if err != nil {
		return nil, err
	}
	e, err := packed.Decode()
	return value.NewMap("tag", e.Tag, "data", e.Data), err
}
