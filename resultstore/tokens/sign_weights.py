"""The table of `signs`. `python -m benchmarks.fit_unusual` rewrites the figures.

Each key is a kind of byte. A figure is what two neighbours add, in hundredths of a token: its row is the kind of the
first, and its column that of the second, in the same order.
"""

import string

LOWER = string.ascii_lowercase.encode()
UPPER = string.ascii_uppercase.encode()
DIGITS = string.digits.encode()
CONTROL = bytes(range(0x1B))  # not the escape, which starts a terminal's colour codes
OTHERS = b""

# fmt: off
SIGNS = {
    LOWER:            ( -29, 127, -99,   7, -35, 127,  37,   0,  -5, -41, -42, -33, -27, -56,  55,   0),
    UPPER:            ( -41, -56, 113,  54,  25,  45,  15,  13,  -6, -33,  -7,  13, -20, -29,   1,   0),
    DIGITS:           (  -8, -99,  -4, 117,  42,  52, -79, -11,  -2, -10,  -3,   1, -26, -43, -13, -45),
    b" ":             ( -16, 127, -99,   7, 127, -99,   0, -28,  -1,  19, -23,  16, -23, -83, -20,  -6),
    b"\n":            ( 127,  16,  24, -75, -41, -10,  -2,   4,  11, -15,   0,   0,  -8,  -1, -67,   8),
    b".":             ( -58, 101,  22,  76,  14,  26,  40,  47,  52,  40,  -6, -28,  41,  52,   0,   0),
    b",;":            ( -32,  -6, -26,  44, -61,  46,  26,  67,  14,  34,  15,  16,  -1,  24,   0,   0),
    b"-=_":           ( -31,  40, -56,  63, -10,   8,  72,   5,  40,  66,  36,   8,  81,  39,  34,   0),
    b"#*":            (  -4,  -5,  -2,   4,  -5,  72,  12,  23,  13,  50,  23,   7,   5,  25,   0,   0),
    b"+%@&$~^!?":     ( -27, -33, -21,  -9,   1,  28,  33,  36,  93, -22,  45,  51,  51,  93,   0,   0),
    b"([{":           ( -31, -12,  -2,  35,  -9,   5,   9,  21,   2,  24,  39,  17,  29,  39,   3,   0),
    b")]}":           (  -8, -11,  -4,   4, -13,   6, -13,  22,   5,  27,  16,  16,  38,  38,   3,   0),
    b"\"'`":          ( -30, -23, -25,   1, -13,  51, -44, 111,  18,  69,  21,  15,  58,  51,   0,  -1),
    b":<>/\\|":       ( -76, -99, -31,  77, -21,  28,  51,  41,  36,  76,  44,  47,  77,  13,  -3,   0),
    CONTROL:          (  -5,  -1, -12, -31,   2,   0,   0,  41,   0,   0,  -2, -13,   0, -17,  64, 101),
    OTHERS:           (  -1,   0,  -8,  -6,   4,   0,   0,   0,   0,   0,   0,   0,   0,   0,  68, -96),
}
# fmt: on
