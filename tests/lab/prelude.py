"""What the test programs call instead of a generated SDK."""

import pulumi


def resource(kind, name, /, opts=None, **inputs):
    return pulumi.CustomResource(f"lab:index:{kind}", name, {"name": None, "region": None, **inputs}, opts)


def thing(name, /, opts=None, **inputs):
    return resource("Thing", name, opts, **inputs)


def provider(name, **settings):
    return pulumi.ProviderResource("lab", name, settings)


def group(name, opts=None):
    return pulumi.ComponentResource("app:index:Group", name, None, opts)
