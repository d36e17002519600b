variables:
  test.nop:
    - values: {{ [sls, slspath, sls_path, slsdotpath, tpldir, tplfile, tpldot, tplpath, saltenv] | json }}
    - settings: {{ [opts.test, opts.saltenv, opts.pillarenv, opts.id, opts['__cli'], opts.pillar.role, opts.grains.kernel] | json }}
    - data: {{ [pillar, grains.id] | json }}
