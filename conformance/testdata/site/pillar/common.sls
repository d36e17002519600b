greeting: Hello
tier: {{ salt['grains.filter_by']({'web': 'front', 'db': 'back'}, grain='role') }}
app:
  ports:
    http: {{ 8000 + grains['id'] | length }}
