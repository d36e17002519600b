include:
  - tops.*
base:
  '*':
    - app
    - empty
    - dev: tools
  'role:web':
    - match: pillar
    - parts.*
  'G@kernel:Linux and not L@other':
    - app
  webs:
    - match: nodegroup
    - variables
  'tr.e':
    - match: pcre
    - changes
  nobody:
    - missing
dev:
  '*':
    - tools
bare:
  '*':
    - only
