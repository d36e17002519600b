{% macro certificate(name, signed=True) %}
/srv/t/{{ name }}.crt:
  x509.certificate_managed:
    - signing_private_key: /srv/t/ca.key
    - serial_number: '8A:01'
    - not_before: '2020-01-01 00:00:00'
    - not_after: '2120-01-01 00:00:00'
{%- if signed %}
    - signing_cert: /srv/t/ca.crt
{%- endif %}
{%- endmacro %}

{{ certificate('ca', False) }}
    - CN: Grüße, Inc.
    - C: US
    - Email: ca@example.com
    - basicConstraints: critical, CA:true, pathlen:1
    - keyUsage: critical cRLSign, keyCertSign
    - subjectKeyIdentifier: hash
    - authorityKeyIdentifier: keyid:always, issuer
    - nameConstraints:
        critical: true
        permitted: ['DNS:.example.com', 'IP:10.0.0.0/8']
        excluded: ['email:.example.org']
    - policyConstraints: requireExplicitPolicy:3
    - inhibitAnyPolicy: 2

{{ certificate('text') }}
    - private_key: /srv/t/locked.key
    - private_key_passphrase: secret
    - subject: CN=a\,b+UID=7,O=Org,DC=example
    - keyUsage: critical keyEncipherment digitalSignature
    - extendedKeyUsage: serverAuth, 1.2.3.4
    - authorityKeyIdentifier: keyid,issuer:always
    - subjectAltName: DNS:*.Example.com, DNS:bücher.example, IP:10.0.0.1, IP:::1, email:a@example.com, URI:https://example.com/a, RID:1.2.3
    - issuerAltName: DNS:ca.example.com
    - crlDistributionPoints: URI:http://example.com/a.crl, URI:http://example.com/b.crl
    - authorityInfoAccess: OCSP;URI:http://ocsp.example.com/,caIssuers;URI:http://example.com/ca.crt
    - certificatePolicies: critical, 1.2.4.5, 1.1.3.4
    - tlsfeature: status_request
    - noCheck: true
    - append_certs: /srv/t/ca.crt
    - mode: 640
    - group: daemon

{{ certificate('sub/structured') }}
    - public_key: /srv/t/host.pub
    - makedirs: true
    - subject: [C=DE, CN=structured]
    - basicConstraints: {critical: true, ca: false}
    - keyUsage: [critical, keyAgreement, decipherOnly]
    - extendedKeyUsage: [critical, clientAuth]
    - subjectKeyIdentifier: '01:02'
    - subjectAltName: [critical, 'DNS:a.example.com', {dirName: {CN: inner}}]
    - authorityInfoAccess: [{OCSP: 'URI:http://ocsp.example.com/'}]
    - crlDistributionPoints:
      - {fullname: 'URI:http://example.com/a.crl', crlissuer: 'DNS:example.com', reasons: [keyCompromise, aACompromise]}
    - certificatePolicies:
        1.2.3.4: ['https://example.com/cps', {organization: Org, noticeNumbers: [1, 2], text: Notice}]

/srv/t/host.csr:
  x509.csr_managed:
    - private_key: /srv/t/host.key
    - CN: requested
    - basicConstraints: CA:true
    - subjectAltName: DNS:requested.example.com

{{ certificate('policy', False) }}
    - signing_policy: web
    - csr: /srv/t/host.csr
    - CN: policy
    - O: Overridden

/srv/t/random.crl:
  x509.crl_managed:
    - signing_private_key: /srv/t/ca.key
    - signing_cert: /srv/t/ca.crt
    - extensions: {cRLNumber: auto, authorityKeyIdentifier: keyid}
    - revoked:
      - {certificate: /srv/t/text.crt, reason: privilegeWithdrawn}
      - {serial_number: 3, not_after: '2001-01-01 00:00:00'}
      - old: [{serial_number: '0A'}]

{{ certificate('stale', False) }}
    - CN: new
    - basicConstraints: CA:false

{{ certificate('x-address') }}
    - public_key: /srv/t/host.pub
    - subjectAltName: IP:nowhere
{{ certificate('x-folder/a', False) }}
    - CN: a
{{ certificate('absent', False) }}
    - create: false

keys:
  x509.private_key_managed:
    - algo: ed25519
    - names:
      - /srv/t/junk.key
      - /srv/t/random-resized.key: [{algo: ec}, {keysize: 384}]
      - /srv/t/random-rsa.key: [{algo: rsa}, {bits: 2048}, {passphrase: secret}, {mode: 440}]

/srv/t/random.crt:
  x509.certificate_managed:
    - signing_private_key: /srv/t/random-rsa.key
    - signing_private_key_passphrase: secret
    - algorithm: sha384
    - CN: random
    - days_valid: 100

/srv/t/folded.pem:
  x509.pem_managed:
    - text: {{ salt['file.read']('/srv/t/host.pub').replace('\n', '') }}

{% if not opts['test'] %}
facts:
  cmd.run:
    - name: >-
        openssl x509 -in random.crt -noout -text | grep -E 'Version|Algorithm|Issuer|Subject|Public-Key';
        openssl crl -in random.crl -CAfile ca.crt -noout -text | grep -vE 'Update|Date|^ {8}[0-9a-f:]+$';
        openssl verify -check_ss_sig -CAfile random.crt random.crt;
        openssl pkey -in random-rsa.key -passin pass:secret -noout -check
    - cwd: /srv/t

{% for function, args in [
  ('read_certificate', ['/srv/t/ca.crt']), ('read_certificate', ['/srv/t/text.crt']), ('read_certificate', ['/srv/t/sub/structured.crt']),
  ('read_csr', ['/srv/t/host.csr']), ('get_public_key', ['/srv/t/locked.key', {'passphrase': 'secret'}]), ('get_pem_entries', ['/srv/t/t*.crt']),
  ('will_expire', ['/srv/t/random.crt', 101]), ('expires', ['/srv/t/random.crt', {'days': 99}]), ('expired', ['/srv/t/ca.crt']),
  ('verify_private_key', ['/srv/t/host.key', '/srv/t/text.crt']),
  ('verify_signature', ['/srv/t/text.crt', {'signing_pub_key': '/srv/t/ca.crt'}]),
  ('verify_signature', ['/srv/t/text.crt']), ('get_private_key_size', ['/srv/t/random-resized.key']), ('get_signing_policy', ['web']),
  ('write_pem', ['/srv/t/text.crt', '/srv/t/written.pem']),
] %}
{{ function }}-{{ loop.index }}:
  module.run:
    - x509.{{ function }}: {{ args | json }}
{% endfor %}
{% endif %}
