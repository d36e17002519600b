package site

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/value"
)

const signFunction = "x509.sign_remote_certificate"

// An authority signs certificates.
type authority struct {
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func newAuthority() (*authority, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	return &authority{public, private}, err
}

func (a *authority) sign(name, publicKey string) (string, error) {
	block, _ := pem.Decode([]byte(publicKey))
	if block == nil {
		return "", errors.New("public_key is not PEM")
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return "", err
	}
	wanted := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now(), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, wanted, &x509.Certificate{Subject: pkix.Name{CommonName: authorityID}}, key, a.private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), err
}

// signed reports whether text is a certificate of the authority's for name.
func (a *authority) signed(text, name string) bool {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	c, err := x509.ParseCertificate(block.Bytes)
	return err == nil && c.Subject.CommonName == name && ed25519.Verify(a.public, c.RawTBSCertificate, c.Signature)
}

// renewCertificate publishes a job to the authority, and polls for its return.
func (m *minion) renewCertificate(ctx context.Context) error {
	var jid string
	request := value.NewList("site", value.NewMap("CN", m.id, "public_key", m.key.Public().PEM()))
	err := m.ask(ctx, "minion_pub", value.NewMap("fun", signFunction, "arg", request, "tgt", authorityID, "tgt_type", "glob", "ret", "", "tmo", 5),
		fields(func(job *value.Map) bool {
			jid = job.Text("jid")
			return equals([]string{authorityID})(job.Get("minions"))
		}))
	if err != nil {
		return err
	}
	waitErr := fleet.Wait(ctx, "a certificate", func(ctx context.Context) error {
		pending := false
		err = m.ask(ctx, "pub_ret", value.NewMap("jid", jid), fields(func(returns *value.Map) bool {
			pending = returns.Len() == 0
			return pending || m.site.authority.signed(returns.Map(authorityID).Text("ret"), m.id)
		}))
		if pending {
			return errors.New("the authority has not returned")
		}
		return nil
	})
	return errors.Join(err, waitErr)
}
