# Starts a server whose files are not compared, with things for the states to change.
bin=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1)
rm -rf /etc/postgresql
install -d -o postgres /var/cache/postgres /run/postgresql
cd /var/cache/postgres
as_postgres() { setpriv --reuid=postgres --regid=postgres --init-groups "$@"; }
as_postgres "$bin/initdb" -N -E UTF8 --locale=C data
as_postgres "$bin/pg_ctl" -w -D data -l log -o '-F -c autovacuum=off' start
as_postgres "$bin/psql" -v ON_ERROR_STOP=1 <<END
CREATE ROLE old; CREATE ROLE old_group; CREATE ROLE staff; CREATE ROLE changed LOGIN CREATEDB;
CREATE DATABASE old; CREATE DATABASE moved;
CREATE SCHEMA old; CREATE SCHEMA other; CREATE TABLE t(); CREATE SEQUENCE s; GRANT SELECT, INSERT ON t TO staff;
CREATE EXTENSION citext; CREATE EXTENSION ltree;
END
