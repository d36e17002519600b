id: web1.example.test
cmd_blacklist_glob: ["*forbidden*"]
site: {name: from-opts, opts: 1}
grains:
  roles: [web, db]
  site: {name: from-grains, grains: 2}
  rack: {row: 4, slots: [a, {b: 1}]}
