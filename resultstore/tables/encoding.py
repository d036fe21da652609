"""UTF-16 output, as Windows PowerShell and Excel write it, read as text."""

import codecs

from ..storage.blob import Blob, build_index

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LARGEST = 128 << 20  # it is converted in memory


def as_text(blob: Blob) -> Blob:
    """A UTF-8 copy of a result that starts with UTF-16's byte order mark, and any other result as it is."""
    if blob.form != "bytes" or blob.size > _LARGEST:
        return blob
    if blob.read(0, len(codecs.BOM_UTF16)) not in UTF16_MARKS:
        return blob
    data = blob.read().decode("utf-16", "replace").encode()
    index = build_index([data], "text", blob.label.encode(errors="surrogatepass"))
    return Blob(blob.handle, index, blob.handle, lambda start, end: data[start:end], blob.path)
