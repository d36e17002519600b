#!/bin/sh
# Ed25519 signs without chance. With these keys, and fixed dates and serial
# numbers, Salt and Brine must write the same bytes.
set -e
mkdir -p /srv/t
cd /srv/t
for name in ca host; do
	printf '\060\056\002\001\000\060\005\006\003\053\145\160\004\042\004\040%32s' $name | openssl pkey -inform der -out $name.key
done
openssl pkey -in host.key -pubout -out host.pub
openssl pkey -in host.key -aes256 -passout pass:secret -out locked.key
openssl req -x509 -key host.key -subj /CN=old -days 5 -addext keyUsage=cRLSign -out stale.crt
openssl ecparam -name prime256v1 -genkey -out random-resized.key
echo junk >junk.key
