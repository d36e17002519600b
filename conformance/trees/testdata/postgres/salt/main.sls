readers:
  postgres_group.present:
    - groups: staff

app:
  postgres_user.present:
    - password: secret
    - createdb: true
    - groups: [readers]
    - valid_until: '2100-01-01'

modern:
  postgres_user.present:
    - password: secret
    - encrypted: scram-sha-256

kept:
  postgres_user.present:
    - default_password: first

changed:
  postgres_user.present:
    - createdb: false
    - replication: true
    - password: other
    - groups: [staff]

shop:
  postgres_database.present:
    - owner: app
    - encoding: UTF8
    - lc_collate: C
    - template: template0

moved:
  postgres_database.present:
    - owner: staff

postgres:
  postgres_database.present:
    - encoding: LATIN1

sales:
  postgres_schema.present:
    - dbname: postgres
    - owner: app

hstore:
  postgres_extension.present

ltree:
  postgres_extension.present:
    - schema: other

citext:
  postgres_extension.absent

{% for type, object, privileges in [
  ('table', 't', ['SELECT', 'UPDATE']), ('sequence', 's', ['ALL']), ('schema', 'other', ['USAGE']),
  ('database', 'moved', ['CREATE']), ('language', 'plpgsql', ['USAGE']), ('tablespace', 'pg_default', ['CREATE']), ('group', 'staff', []),
] %}
grant {{ type }}:
  postgres_privileges.present:
    - name: modern
    - object_type: {{ type }}
    - object_name: {{ object }}
    - privileges: {{ privileges | json }}
{% endfor %}

revoke:
  postgres_privileges.absent:
    - name: staff
    - object_type: table
    - object_name: t
    - privileges: [INSERT]

old:
  postgres_user.absent: []
  postgres_database.absent: []
  postgres_schema.absent:
    - dbname: postgres

old_group:
  postgres_group.absent
