site: {name: from-pillar, pillar: 3}
db: {user: app, port: 5432, hosts: [a, b], tls: false, note: ""}
tier: gold
