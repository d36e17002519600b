{{ grains['out'] }}/host.key:
  x509.private_key_managed:
    - algo: ec

{{ grains['out'] }}/host.crt:
  x509.certificate_managed:
    - ca_server: ca
    - signing_policy: hosts
    - private_key: {{ grains['out'] }}/host.key
    - CN: {{ grains['id'] }}
    - days_remaining: 0
    - require:
      - x509: {{ grains['out'] }}/host.key
