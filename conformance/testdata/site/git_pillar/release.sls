app:
  version: {{ '%.1f' % 2.5 }}
  ports:
    admin: 9000
