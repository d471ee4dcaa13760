"""Prints the graph of an archive, with markup and terminal escapes in every name that a stranger can choose."""

import json
import sys
import zipfile

HOSTILE = json.dumps("</script><!--<img src=x onerror=harm()>\x1b[2J\u202e")[1:-1]
with zipfile.ZipFile(sys.argv[1]) as archive:
    text = json.dumps(json.loads(archive.read("archive/models/model.json")))
for name in ('"x"', '"relu"', '"linear"', "block.0", "make_fixtures.py", "self.block", "mylib.halve"):
    text = text.replace(name, name[:-1] + HOSTILE + name[-1])
print(text)
