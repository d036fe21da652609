"""Images, documents, sounds, films and ciphertext: parts whose cost their text does not tell. The figures lean high.

`data` is base64 or a data: URL. What cannot be inspected (a web URL, a file id, broken data) gets a typical figure.
"""

import binascii
import io
import re
from math import ceil
from typing import Any, Literal

from ..history import Location, Part, Picture, Wire
from ..tokens import estimate, picture_tokens
from .wire import block_json

Provider = Literal["anthropic", "openai", "google"]

_TYPICAL_IMAGE = (2048, 1536)

# A page is sent both as text and as an image.
_PAGE_TOKENS = {"anthropic": 3000, "openai": 2000, "google": 1120}
_TYPICAL_PAGES = 5
_TYPICAL_PAGE_BYTES = 50_000

_TYPICAL_SECONDS = 60
_AUDIO_TOKENS_PER_SECOND = 32  # Gemini's rate, which is above OpenAI's
_MP3_BYTES_PER_SECOND = 16_000  # 128 kbit/s
_VIDEO_TOKENS_PER_SECOND = 300  # Gemini's rate: a frame a second, and the sound
_VIDEO_BYTES_PER_SECOND = 250_000  # 2 Mbit/s

_CIPHERTEXT_PER_TOKEN = 6  # base64 takes 4 characters for 3 bytes, and a token holds about 4.5 bytes
_FEWEST_CHARS_PER_TOKEN = 3  # no prose takes a token for every three characters

_AUDIO_START = re.compile(rb".{8}WAVE|ID3", re.DOTALL)  # WAV, MP3
_VIDEO_START = re.compile(rb".{4}ftyp", re.DOTALL)  # MP4
_IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF")  # PNG, JPEG, GIF, WebP
_PDF_START = b"%PDF-"
_PDF_START_WITHIN = 1024  # bytes in which the standard lets the header start
_WAV_FORMAT = slice(8, 16)  # where a WAV file's header has these fields
_WAV_BYTE_RATE = slice(28, 32)

_HEADER = 4096  # characters of base64 that nearly always hold a file's header
_SHORTEST_PAYLOAD = 64  # characters; a shorter value costs about the same as text
_FILE_FIELDS = frozenset({"data", "result", "bytes", "base64", "file_data"})
_FROM_URL_SAFE = str.maketrans("-_", "+/")  # google-genai dumps bytes in that alphabet


def image_part(block: Wire, at: Location, data: str | None, provider: Provider, detail: str | None = None) -> Part:
    picture = _picture(data, provider, detail)
    part = media_part(block, at, picture_tokens(picture))
    part.picture = picture
    return part


def media_part(block: Wire, at: Location, tokens: int) -> Part:
    """With an empty location, the part cannot be cut."""
    return Part("media", block_json(block), (at,) if at else (), tokens=tokens)


def opaque_part(block: Wire, provider: Provider) -> Part:
    """A block that passes through as it is. Files and ciphertext inside it count as such, and the rest as text."""
    costs: list[int] = []
    rest = _without_payloads(block, "", provider, costs)
    tokens = sum(costs) + estimate(block_json(rest)) if costs else None
    return Part("opaque", block_json(block), tokens=tokens)


def thinking_part(text: str, signature: str, at: Location) -> Part:
    """Claude's thinking, in any format. Its text may be only a summary of what the signature holds."""
    sealed = ciphertext_tokens(signature)
    is_summary = sealed > len(text) // _FEWEST_CHARS_PER_TOKEN
    return Part("reasoning", text, (at,), bound=bool(signature), tokens=sealed if is_summary else None)


def ciphertext_tokens(ciphertext: str) -> int:
    return len(ciphertext) // _CIPHERTEXT_PER_TOKEN


def image_tokens(data: str | None, provider: Provider, detail: str | None = None) -> int:
    return picture_tokens(_picture(data, provider, detail))


def document_tokens(data: str | None, provider: Provider) -> int:
    """A PDF counts by its pages, a text file as text, and any other file by its size."""
    content = _decode(data)
    if not content:
        return _TYPICAL_PAGES * _PAGE_TOKENS[provider]
    is_pdf = _PDF_START in content[:_PDF_START_WITHIN]
    if not is_pdf and b"\0" not in content:
        return estimate(content.decode(errors="replace"))
    counted = _pdf_pages(content) if is_pdf else 0
    pages = counted or ceil(len(content) / _TYPICAL_PAGE_BYTES)
    return pages * _PAGE_TOKENS[provider]


def audio_tokens(data: str | None) -> int:
    bytes_per_second = _wav_byte_rate(_decode(data, _HEADER)) or _MP3_BYTES_PER_SECOND
    return ceil(_seconds(data, bytes_per_second) * _AUDIO_TOKENS_PER_SECOND)


def video_tokens(data: str | None) -> int:
    return ceil(_seconds(data, _VIDEO_BYTES_PER_SECOND) * _VIDEO_TOKENS_PER_SECOND)


def _wav_byte_rate(header: bytes) -> int:
    """0 for any other file."""
    if header[_WAV_FORMAT] != b"WAVEfmt ":
        return 0
    return int.from_bytes(header[_WAV_BYTE_RATE], "little")


def _seconds(data: str | None, bytes_per_second: int) -> float:
    if not data or not _decode(data, _HEADER):
        return _TYPICAL_SECONDS
    size = len(data) * 3 / 4  # of what the base64 holds
    return size / bytes_per_second


def _without_payloads(value: Any, name: str, provider: Provider, costs: list[int]) -> Any:
    """A copy of the field `name` without its files and ciphertext, whose tokens go to `costs`."""
    if isinstance(value, dict):
        return {key: _without_payloads(item, str(key), provider, costs) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_payloads(item, name, provider, costs) for item in value]
    if not isinstance(value, str) or len(value) < _SHORTEST_PAYLOAD:
        return value
    tokens = _payload_tokens(name, value, provider)
    if tokens is None:
        return value
    costs.append(tokens)
    return ""


def _payload_tokens(name: str, value: str, provider: Provider) -> int | None:
    """None for text. That includes base64 in a program's output, which the model does read as text."""
    if name.startswith("encrypted_") or name.endswith("signature"):
        return ciphertext_tokens(value)
    is_url = value.startswith("data:") and name.endswith("url")
    if not is_url and name not in _FILE_FIELDS:
        return None
    header = _decode(value, _HEADER)
    if value.startswith("data:audio") or _AUDIO_START.match(header):
        return audio_tokens(value)
    if value.startswith("data:video") or _VIDEO_START.match(header):
        return video_tokens(value)
    if value.startswith("data:image") or _IMAGE_START.match(header):
        return image_tokens(value, provider)
    if is_url or header.startswith(_PDF_START):
        return document_tokens(value, provider)
    return None


def _decode(data: str | None, characters: int | None = None) -> bytes:
    """The bytes in the first so many characters; none if they are not base64."""
    if not isinstance(data, str):
        return b""
    data = data[:characters]
    if data.startswith("data:"):
        data = data.partition(",")[2]
    digits = "".join(data.split()).translate(_FROM_URL_SAFE)
    end = len(digits) // 4 * 4  # base64 comes in groups of four, and the cut may have split one
    try:
        return binascii.a2b_base64(digits[:end], strict_mode=True)
    except ValueError:
        return b""


def _picture(data: str | None, provider: Provider, detail: str | None) -> Picture:
    # Metadata can push a JPEG's size past the header.
    width, height = _dimensions(_decode(data, _HEADER)) or _dimensions(_decode(data)) or _TYPICAL_IMAGE
    return Picture(width, height, provider, detail if isinstance(detail, str) else None)


def _dimensions(image: bytes) -> tuple[int, int] | None:
    import imagesize  # type: ignore[import-untyped]

    width, height = imagesize.get(io.BytesIO(image), exif_rotation=False)
    return (width, height) if 0 < width < 2**32 and 0 < height < 2**32 else None


def _pdf_pages(content: bytes) -> int:
    import pypdf

    try:
        return len(pypdf.PdfReader(io.BytesIO(content)).pages)
    except Exception:  # pypdf raises all kinds on a damaged or locked file
        return 0
