"""hostile_names.py FROM TO copies an archive, with markup, C and terminal escapes in the names that it holds."""

import json
import sys
import zipfile

HOSTILE = json.dumps('</script><!--<img src=x onerror=harm()>\x1b[2J\x9b\u202e*/"%n\U0001f600\n#error harm\n??/\\')[
    1:-1
]
NAMES = ('"x"', '"relu"', '"linear"', "block.0", "block.1", "make_fixtures.py", "self.block", "mylib.halve")
with zipfile.ZipFile(sys.argv[1]) as source, zipfile.ZipFile(sys.argv[2], "w") as target:
    for member in source.namelist():
        content = source.read(member)
        if member.endswith(".json"):
            text = json.dumps(json.loads(content))
            for name in NAMES:
                text = text.replace(name, name[:-1] + HOSTILE + name[-1])
            content = text.encode()
        target.writestr(member, content)
