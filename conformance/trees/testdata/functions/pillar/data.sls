mine_functions:
  inside:
    mine_function: network.ip_addrs
    cidr: 10.0.0.0/8
    allow_tgt: 'web*'
served: {{ salt['cp.get_file_str']('salt://lib/a.txt') | json }}
