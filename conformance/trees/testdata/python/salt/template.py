def run():
    return f"{context['port']} {__pillar__['app']['name']} {pillar['app']['name']} {__env__} {name} {source}\n"
