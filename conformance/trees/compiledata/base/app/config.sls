{% from tpldir ~ '/map.jinja' import settings with context %}
include:
  - app
  - .deep.er
  - ..short

config:
  test.configurable_test_state:
    - comment: port {{ settings.port }}
    - changes: false
