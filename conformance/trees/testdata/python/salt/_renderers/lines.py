def render(data, saltenv="base", sls="", argline="", **kwargs):
    names = [line for line in data.read().splitlines() if line and not line.startswith("#")]
    return {name: {"test." + argline.strip(): [{"name": f"{name} of {sls}"}]} for name in names}
