package channel

import (
	"context"
	"errors"
	"fmt"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// ErrBadPublish reports a publish that is dropped: forged, replayed or
// unreadable. The session is still good.
var ErrBadPublish = errors.New("publish dropped")

// OpenPublish returns the job in a publish. If the shared key has been
// replaced it signs in again, and any error but [ErrBadPublish] is that
// sign-in's. Publishes must be opened one at a time, in the order they came.
func (c *Client) OpenPublish(ctx context.Context, payload pack.Raw) (*value.Map, error) {
	s, err := c.renew(ctx, nil)
	if err != nil {
		return nil, err
	}
	sealed, ok := payload.Field("load").Bytes()
	if !ok || textField(payload, "enc") != "aes" {
		return nil, fmt.Errorf("%w: it is not encrypted", ErrBadPublish)
	}
	job, err := unsealMap(s.shared, sealed)
	if errors.Is(err, crypt.ErrAuthentication) {
		if s, err = c.renew(ctx, s); err != nil {
			return nil, err
		}
		job, err = unsealMap(s.shared, sealed)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadPublish, err)
	}
	if c.cfg.VerifyPublishes {
		sig, _ := payload.Field("sig").Bytes()
		if s.master.Verify(crypt.Signing(textField(payload, "sig_algo")), sealed, sig) != nil {
			return nil, fmt.Errorf("%w: the master did not sign it", ErrBadPublish)
		}
	}
	// Python masters in a cluster send no serial.
	if field, ok := job.Delete("serial"); ok {
		serial, _ := field.(int64)
		if last := s.serial.Load(); serial <= last {
			return nil, fmt.Errorf("%w: serial %d does not follow %d", ErrBadPublish, serial, last)
		}
		s.serial.Store(serial)
	}
	return job, nil
}
