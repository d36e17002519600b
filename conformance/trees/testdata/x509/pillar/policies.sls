x509_signing_policies:
  web:
    - signing_private_key: /srv/t/ca.key
    - signing_cert: /srv/t/ca.crt
    - O: Fixed
    - basicConstraints: critical CA:false
    - copypath: /srv/t
    - prepend_cn: true
