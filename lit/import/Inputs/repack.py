"""repack.py ARCHIVE OUT STATEMENT writes the archive again after a Python statement has changed it.

The statement sees `members` (bytes by name), `graph` (the parsed model.json), `weights` (the parsed config), and may
set `packing` and `rename`, or `gap`: how many bytes of hole go before the members.
"""

import io
import json
import sys
import zipfile

source, target, statement = sys.argv[1:]
PARSED = {"graph": "archive/models/model.json", "weights": "archive/data/weights/model_weights_config.json"}
with zipfile.ZipFile(source) as archive:
    members = {name: archive.read(name) for name in archive.namelist()}


def replace_inside(name, old, new):
    """Edits the pickle in a checkpoint, which is itself an archive."""
    written = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(members[name])) as before, zipfile.ZipFile(written, "w") as after:
        for inner in before.namelist():
            after.writestr(inner, before.read(inner).replace(old, new))
    members[name] = written.getvalue()


scope = {"members": members, "zipfile": zipfile, "replace_inside": replace_inside}
scope |= {"packing": zipfile.ZIP_STORED, "rename": str, "gap": 0}
scope |= {key: json.loads(members[name]) for key, name in PARSED.items() if name in members}
exec(statement, scope)
members |= {name: json.dumps(scope[key]).encode() for key, name in PARSED.items() if scope.get(key) and name in members}
with open(target, "wb") as file, zipfile.ZipFile(file, "w", scope["packing"]) as archive:
    archive.writestr("first", b"")
    archive.start_dir += scope["gap"]
    for name, content in members.items():
        archive.writestr(scope["rename"](name), content)
