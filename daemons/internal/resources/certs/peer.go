package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

const (
	policiesKey = "x509_signing_policies"
	peerTimeout = 60 // seconds
)

// localPolicy returns an empty policy if this host has none of that name.
func localPolicy(ctx context.Context, env *modules.Env, name string) (order, error) {
	var found any
	if env.Pillar != nil {
		found = env.Pillar().Map(policiesKey).Get(name)
	}
	if !value.Truthy(found) {
		all, err := env.Funcs.Call(ctx, env, "config.get", []any{policiesKey}, nil)
		if err != nil {
			return order{}, err
		}
		policies, _ := all.(*value.Map)
		found = policies.Get(name)
	}
	policy := value.NewMap()
	for _, part := range listOf(found) {
		m, ok := part.(*value.Map)
		if !ok {
			return order{}, module.Failf("The signing policy %s must be a dictionary, or a list of them", name)
		}
		policy.Update(m.Clone())
	}
	return newOrder(policy), nil
}

// remotePolicies spares a state run from asking for a policy twice.
type remotePolicies struct {
	mu     sync.Mutex
	byName map[authority]order
}

// authority says who signs, and under which policy. Either may be empty.
type authority struct {
	CAServer      string `salt:"ca_server" doc:"The minion that signs. The master's setting peer must allow x509.sign_remote_certificate."`
	SigningPolicy string `salt:"signing_policy" doc:"An entry of the signer's x509_signing_policies, which overrides other arguments."`
}

func (a authority) policy(ctx context.Context, env *modules.Env) (order, error) {
	switch {
	case a.CAServer != "":
		return a.remotePolicy(ctx, env)
	case a.SigningPolicy == "":
		return newOrder(nil), nil
	}
	policy, err := localPolicy(ctx, env, a.SigningPolicy)
	if err == nil && policy.Len() == 0 {
		err = module.Invalidf("The signing policy %s is not defined", a.SigningPolicy)
	}
	return policy, err
}

func (a authority) remotePolicy(ctx context.Context, env *modules.Env) (order, error) {
	known := modules.Shared[remotePolicies](env)
	known.mu.Lock()
	defer known.mu.Unlock()
	if policy, ok := known.byName[a]; ok {
		return order{policy.Clone()}, nil
	}
	reply, err := a.ask(ctx, env, value.NewMap(), true)
	if err != nil {
		return order{}, err
	}
	// The answer names no file of this host's, either.
	fields, _ := reply.(*value.Map)
	policy := newOrder(fields)
	for _, key := range []string{"private_key", "public_key", "csr"} {
		policy.Delete(key)
	}
	if policy.Has("signing_cert") {
		cert, err := inlineCertificate(policy.Get("signing_cert"))
		if err != nil {
			return order{}, err
		}
		policy.Set("signing_cert", string(toPEM(pemCertificate, cert.Raw)))
	}
	if known.byName == nil {
		known.byName = map[authority]order{}
	}
	known.byName[a] = order{policy.Clone()}
	return policy, nil
}

func inlineCertificate(v any) (cert *x509.Certificate, _ error) {
	data, err := inline(v)
	if err == nil {
		cert, err = loadCertificate(data)
	}
	if err != nil {
		return nil, module.Failf("ca_server did not return a certificate: %w", err)
	}
	return cert, nil
}

func (a authority) ask(ctx context.Context, env *modules.Env, request *value.Map, policyOnly bool) (any, error) {
	if a.SigningPolicy == "" {
		return nil, module.Invalidf("signing_policy must be specified to request a certificate from a remote ca_server")
	}
	reply, err := env.Funcs.Call(ctx, env, "publish.publish", []any{a.CAServer, "x509.sign_remote_certificate"},
		value.NewMap("arg", value.NewList(a.SigningPolicy, request, policyOnly), "timeout", peerTimeout))
	if err != nil {
		return nil, err
	}
	replies, _ := reply.(*value.Map)
	if replies.Len() == 0 {
		return nil, module.Invalidf("ca_server did not respond. Salt master must permit peers to call the sign_remote_certificate function.")
	}
	reply = replies.Get(replies.Keys()[0])
	switch result, _ := reply.(*value.Map); {
	case !result.Has("data"):
		return nil, module.Failf("Received invalid return value from ca_server: %.500s", value.Str(reply))
	case result.Bool("errors"):
		return nil, module.Failf("ca_server reported errors:\n%s", strings.Join(result.Strings("errors"), "\n"))
	default:
		return result.Get("data"), nil
	}
}

// issue gets a certificate signed, here or by the peer.
func (a authority) issue(ctx context.Context, env *modules.Env, o order) (*x509.Certificate, error) {
	if a.CAServer == "" {
		policy, err := a.policy(ctx, env)
		if err != nil {
			return nil, err
		}
		return sign(ctx, o.under(policy))
	}
	key, csr, err := o.subjectKey()
	if err != nil {
		return nil, err
	}
	request := o.wishes()
	request.Set("public_key", string(toPEM(pemPublicKey, key)))
	if csr != nil {
		request.Set("csr", string(toPEM(pemRequest, csr.Raw)))
	}
	if serial, ok := o.Get("serial_number").(*big.Int); ok {
		request.Set("serial_number", serialText(serial)) // too wide for the wire
	}
	reply, err := a.ask(ctx, env, request.Map, false)
	if err != nil {
		return nil, err
	}
	cert, err := inlineCertificate(reply)
	if err == nil && !bytes.Equal(cert.RawSubjectPublicKeyInfo, key) {
		return nil, module.Failf("ca_server returned a certificate for another key")
	}
	return cert, err
}

// wishes returns the part of an order that one minion may ask of another. None
// of it is a path or a secret.
func (o order) wishes() order {
	plain := []any{"subject", "digest", "serial_number", "not_before", "not_after", "days_valid", "nsComment", "nsCertType"}
	wishes := order{value.NewMap()}
	for key, v := range o.All() {
		if v != nil && (slices.Contains(plain, key) || isSubjectField(key) || isExtension(key)) {
			wishes.Set(key, v)
		}
	}
	return wishes
}

type remoteArgs struct {
	SigningPolicy string     `salt:"signing_policy,required" doc:"An entry of x509_signing_policies."`
	Request       *value.Map `salt:"kwargs,required" doc:"The subject, extensions and dates that are asked for, and public_key or csr as data."`
	PolicyOnly    bool       `salt:"get_signing_policy_only" default:"false" doc:"Return the policy, less its keys, and sign nothing."`
}

func signRemoteCertificate(ctx context.Context, env *modules.Env, a remoteArgs) (*value.Map, error) {
	data, err := a.answer(ctx, env)
	if err != nil {
		env.Log.Warn("Refused a request for a certificate", "id", module.Job(ctx).Get("id"), "policy", a.SigningPolicy, "reason", err)
		return value.NewMap("data", nil, "errors", []string{err.Error()}), nil
	}
	return value.NewMap("data", data, "errors", value.NewList()), nil
}

func (a remoteArgs) answer(ctx context.Context, env *modules.Env) (any, error) {
	policy, err := localPolicy(ctx, env, a.SigningPolicy)
	if err != nil {
		return nil, err
	}
	if policy.Len() == 0 {
		return nil, errors.New("signing_policy must be specified and defined on signing minion")
	}
	if allowed, limited := policy.Delete("minions"); limited {
		if err := checkRequester(ctx, env, allowed); err != nil {
			return nil, err
		}
	}
	if !policy.Bool("signing_private_key") || !policy.Bool("signing_cert") {
		return nil, errors.New("a signing policy for peers needs signing_private_key and signing_cert")
	}
	if a.PolicyOnly {
		return publishable(policy)
	}
	o := newOrder(a.Request).wishes()
	// The requester chooses all that is hashed, so a collision would get it a certificate of its own design.
	if o.digest() == "sha1" && !policy.Has("digest") {
		return nil, errors.New("the digest sha1 is used only if the signing policy sets it")
	}
	for _, key := range []string{"public_key", "csr"} {
		if a.Request.Bool(key) {
			data, err := inline(a.Request.Get(key))
			if err != nil {
				return nil, fmt.Errorf("%s must be data in PEM or DER", key)
			}
			o.Set(key, data)
		}
	}
	cert, err := sign(ctx, o.under(policy))
	if err != nil {
		return nil, err
	}
	return cert.Raw, nil
}

// publishable returns what a requester needs to foresee its certificate.
func publishable(policy order) (*value.Map, error) {
	cert, err := loadCertificate(policy.Get("signing_cert"))
	if err != nil {
		return nil, err
	}
	for _, key := range policy.Keys() {
		if name := value.Str(key); strings.Contains(name, "private_key") || strings.Contains(name, "passphrase") || name == "public_key" {
			policy.Delete(key)
		}
	}
	policy.Set("signing_cert", cert.Raw)
	return policy.Map, nil
}

// checkRequester goes by the id that the master put in the publication.
func checkRequester(ctx context.Context, env *modules.Env, allowed any) error {
	id := module.Job(ctx).Text("id")
	if id == "" {
		return errors.New("minion sending this request could not be identified")
	}
	target, _ := allowed.(string)
	permitted := pyre.Glob(target, id)
	if strings.Contains(target, "@") { // only the master knows another minion's grains and pillar
		reply, err := env.Funcs.Call(ctx, env, "publish.runner", []any{"match.compound_matches", value.NewList(target, id)}, nil)
		verdict, _ := reply.(*value.Map)
		if err != nil || !verdict.Has("res") {
			return errors.New("could not check the compound target: the master's setting peer_run must allow the signing minion match.compound_matches")
		}
		permitted = verdict.Get("res") == id
	}
	if !permitted {
		return errors.New("minion not permitted to use specified signing policy")
	}
	return nil
}
