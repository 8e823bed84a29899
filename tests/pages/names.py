"""Names that become markup, script or a template wherever they are not kept as text."""

MARKUP = "<img src=x onerror=window.ran=1>"
NAMES = [MARKUP, "</script><script>window.ran=1</script>", "\"'><!--{{7*7}}&amp;", "__proto__"]
