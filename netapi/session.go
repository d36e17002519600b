package netapi

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"sync"
	"time"
)

// maxEnded is how many ended sessions are remembered.
const maxEnded = 1 << 16

// A session is a login. Its id is the master's token, sealed, so it takes no
// memory here and does not show its holder the token.
type session struct {
	serial uint64
	expiry time.Time
	token  string
}

// sessions issues and reads session ids, which last no longer than the process.
type sessions struct {
	mu     sync.Mutex
	aead   cipher.AEAD
	issued uint64
	// ended holds the expiry of each session that was logged out but whose token
	// the master did not revoke. If it fills, floor rises to end every older session.
	ended map[uint64]int64
	floor uint64
}

func newSessions() *sessions {
	key := make([]byte, 32)
	rand.Read(key)
	// Neither call can fail with a key of this size.
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return &sessions{aead: aead, ended: map[uint64]int64{}}
}

func (s *sessions) issue(t Token) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	plain := binary.BigEndian.AppendUint64(nil, s.issued)
	plain = binary.BigEndian.AppendUint64(plain, uint64(t.expiry().UnixMilli()))
	s.issued++
	return hex.EncodeToString(s.aead.Seal(nil, nil, append(plain, t.id()...), nil))
}

// open returns the session with an id, if it has not ended.
func (s *sessions) open(id string) (session, bool) {
	sealed, err := hex.DecodeString(id)
	if err != nil {
		return session{}, false
	}
	plain, err := s.aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return session{}, false
	}
	found := session{binary.BigEndian.Uint64(plain), time.UnixMilli(int64(binary.BigEndian.Uint64(plain[8:]))), string(plain[16:])}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ended := s.ended[found.serial]
	return found, !ended && found.serial >= s.floor && time.Now().Before(found.expiry)
}

// end refuses a session from now on.
func (s *sessions) end(gone session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ended) >= maxEnded {
		now := time.Now().UnixMilli()
		maps.DeleteFunc(s.ended, func(_ uint64, expiry int64) bool { return expiry < now })
	}
	if len(s.ended) >= maxEnded {
		s.floor, s.ended = s.issued, map[uint64]int64{}
		return
	}
	s.ended[gone.serial] = gone.expiry.UnixMilli()
}

// forget is for an ended session that the master now refuses by itself.
func (s *sessions) forget(gone session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.ended, gone.serial)
}
