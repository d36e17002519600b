package channel

import (
	"hash/crc32"
	"strconv"
	"time"

	"github.com/brine/brine/core/crypt"
)

// sessionKey returns the session key that a minion has at the given time.
//
// Keys are derived, not stored, so there is no table to bound or expire. The
// label holds the minion's public key, so whoever held an id before cannot read
// its successor's traffic. Each id has its own offset into SessionLife, which
// spreads the fleet's sign-ins evenly.
func (s *Server) sessionKey(id string, pub *crypt.PublicKey, at time.Time) *crypt.Secret {
	var epoch int64
	if life := s.cfg.SessionLife.Milliseconds(); life > 0 {
		epoch = (at.UnixMilli() + int64(crc32.ChecksumIEEE([]byte(id)))) / life
	}
	return s.cfg.SessionRoot.Derive(strconv.FormatInt(epoch, 10) + "/" + id + "/" + pub.PEM())
}

// sessionGrace is how long a replaced session key is still taken. Stock minions
// retry a request only once, so a key must not die on its way to one.
func (s *Server) sessionGrace() time.Duration { return min(time.Minute, s.cfg.SessionLife/2) }
