// Package certs manages X.509 keys and certificates.
//
// It issues what Salt's x509_v2 does, extension for extension, so that neither
// renews a certificate that the other made.
package certs

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

const keywordsDoc = " Keywords such as CN give the subject, and such as subjectAltName the extensions."

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{module.New("x509",
		module.Func("create_private_key", "Make a private key.", createPrivateKey).
			Positional("algo keysize passphrase encoding pkcs12_encryption_compat path raw"),
		module.Func("create_certificate", "Make a certificate, signed here or by another minion."+keywordsDoc, createCertificate).
			Positional("ca_server signing_policy encoding append_certs"),
		module.Func("create_csr", "Make a certificate signing request."+keywordsDoc, createRequest).
			Positional("private_key private_key_passphrase digest encoding path raw"),
		module.Func("create_crl", "Make a certificate revocation list.", createCRL),
		module.Func("sign_remote_certificate", "Sign a certificate for the minion that published the job, as a signing policy allows.", signRemoteCertificate),
		module.Func("get_signing_policy", "Return a signing policy, less its secrets.", getSigningPolicy).Positional("signing_policy ca_server"),
		module.Func("get_pem_entry", "Return the first PEM entry of a text or file, in lines of the usual length.", getPEMEntry),
		module.Func("get_pem_entries", "Return the first PEM entry of each file.", getPEMEntries),
		module.Func("write_pem", "Write a PEM entry to a file.", writePEM).Positional("text path overwrite pem_type"),
		module.Func("get_public_key", "Return a public key in PEM.", getPublicKey),
		module.Func("get_private_key_size", "Return the size of a private key in bits.", getPrivateKeySize),
		module.Func("read_certificate", "Describe a certificate.", readCertificate),
		module.Func("read_certificates", "Describe the certificate in each file.", readCertificates),
		module.Func("read_csr", "Describe a certificate signing request.", readRequest),
		module.Func("expires", "Report whether a certificate ends within some days.", expires),
		module.Func("expired", "Name a certificate, and report whether it has ended.", expired),
		module.Func("will_expire", "Name a certificate, and report whether it ends within some days.", willExpire),
		module.Func("verify_private_key", "Report whether a private key belongs to a public key or certificate.", verifyPrivateKey),
		module.Func("verify_signature", "Report whether a key signed a certificate.", verifySignature),
	)}
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{state.NewModule("x509",
		state.Func("private_key_managed", "Keep a private key, by default with the mode 0400.", planKey),
		state.Func("certificate_managed", "Keep a certificate, and renew it when it differs or nears its end."+keywordsDoc, planCertificate),
		state.Func("csr_managed", "Keep a certificate signing request."+keywordsDoc, planRequest),
		state.Func("crl_managed", "Keep a certificate revocation list.", planCRL),
		state.Func("pem_managed", "Keep a file with one PEM entry.", planPEM),
	)}
}
