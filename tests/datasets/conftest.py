import io

import pytest
from PIL import Image


@pytest.fixture
def lay(tmp_path):
    """Write files under tmp_path: names get a small image, and a dictionary gives contents."""
    image = io.BytesIO()
    Image.new("L", (48, 48), 128).save(image, "PNG")

    def write(*entries):
        for entry in entries:
            files = entry if isinstance(entry, dict) else {entry: image.getvalue()}
            for name, content in files.items():
                path = tmp_path / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write
