"""Checks the ZIP archives that contain Office documents (xlsx and DOCX) before a parser opens them."""

import io
from zipfile import BadZipFile, ZipFile

from topiclink.errors import LimitError
from topiclink.formats.inputs import InputFile

# An archive may unpack to this size whatever its compression ratio, because small XML files compress very well.
_BASE_UNPACKED_BYTES = 20_000_000
_MAX_COMPRESSION_RATIO = 100


def read_checked_archive(file: InputFile) -> io.BytesIO:
    """Read the ZIP archive `file` into memory, and check its unpacked size and its checksums.

    Raises:
        LimitError: The archive is a ZIP bomb.
        BadZipFile: The archive is damaged. `zipfile` may also raise other exceptions for that.
    """
    content = file.read_bytes()
    with ZipFile(io.BytesIO(content)) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        if unpacked_size > _BASE_UNPACKED_BYTES + _MAX_COMPRESSION_RATIO * len(content):
            message = f"It unpacks to over {_MAX_COMPRESSION_RATIO} times its size. Save it as text or CSV."
            raise LimitError(message, file.name)
        damaged_member = archive.testzip()  # A member that understates its size fails its checksum.
        if damaged_member:
            raise BadZipFile(f"{damaged_member} is damaged")
    return io.BytesIO(content)
