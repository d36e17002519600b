app: {port: 80, name: web, debug: false, hosts: [a], path: /srv/t}
