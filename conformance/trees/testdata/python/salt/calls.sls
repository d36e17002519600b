/srv/t/calls:
  file.managed:
    - contents: |
        {{ salt['shop.list'](1, 'b', sep='+', other=2) | json }}
        {{ [salt['shop.count'](), salt.shop.count()] }}
        {{ salt['shop.world']() | json }}
        {{ salt['shop.merged']() | json }}
        {{ salt['hashutil.rot']('abc') }} {{ salt['hashutil.md5_digest']('abc') }}
        {{ [grains.echoed, grains.described, grains.get('hidden')] | json }}
        {{ [pillar.app, pillar.get('draft'), pillar.origin] | json }}

utilities:
  module.run:
    - utilities.answers: []

refusal:
  module.run:
    - shop.refuse: []

nothing new to sync:
  module.run:
    - saltutil.sync_all:
      - refresh: false

SHOP_PROXY:
  environ.setenv:
    - value: set after the child began

idioms:
  module.run:
    - shop.idioms: []
