role: web
app: {port: 8080, user: app}
