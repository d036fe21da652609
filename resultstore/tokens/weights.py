"""The estimator's tables. `python benchmarks/tokens.py --fit` prints the costs, which are in hundredths of a token."""

# Letters and signs are grouped by how readily they merge with their neighbours.
KINDS = {
    "aeilno": "aeilno",
    "crs": "crs",
    "hmptu": "hmptu",
    "bdfgvwxy": "bdfgvwxy",
    "jkqz": "jkqz",
    "capital": "ABEHILNOPRST",
    "rare capital": "CDFGJKMQUVWXYZ",
    "digit": "0123456789",
    "3 digits": "",
    "space": " ",
    "newline": "\n\r\t",
    "joiner": "#'(*-.;<=_",
    "closer": '"),:`',
    "slash": "/\\",
    "symbol": "",  # the rest of ASCII
    "non-ASCII": "",
}

# What pairs are too short to see. "a" stands for any letter and "0" for any digit.
SHAPES = {"padded number": b"  0", "overlong word": b"a" * 24}

# How much of a run of one character fits in a token. Any other character: 2.
RUN_LENGTHS = {
    character: length
    for length, characters in {
        128: " ",
        64: "#*-./=_",
        32: "%+~",
        16: "\t\n!:;X",
        8: "<>?@AF^aflox",
        4: "\"$'(),BCEILMOY\\bcdehikmrsvy|",
        3: "0123456789",
    }.items()
    for character in characters
}

# The first range that holds a character names its script.
SCRIPTS = (
    ("Latin", 0x00C0, 0x01BF),
    ("Latin", 0x0259, 0x0259),  # the schwa, a common letter of Azerbaijani
    ("Greek", 0x0386, 0x03CE),
    ("Cyrillic", 0x0410, 0x044F),
    ("extended Cyrillic", 0x0400, 0x04FF),
    ("Armenian, Hebrew", 0x0530, 0x05FF),
    ("Arabic", 0x0600, 0x06FF),
    ("Gurmukhi, Sinhala", 0x0A00, 0x0A7F),
    ("Gurmukhi, Sinhala", 0x0D80, 0x0DFF),
    ("Oriya", 0x0B00, 0x0B7F),
    ("Devanagari, Bengali", 0x0900, 0x09FF),
    ("other Indic", 0x0A00, 0x0DFF),
    ("Thai", 0x0E00, 0x0E7F),
    ("Myanmar", 0x1000, 0x109F),
    ("Georgian", 0x10D0, 0x10FF),
    ("Khmer", 0x1780, 0x17FF),
    ("Vietnamese", 0x1EA0, 0x1EFF),
    ("ruled line", 0x2500, 0x2501),
    ("ruled line", 0x2550, 0x2550),
    ("punctuation", 0x0080, 0x00BF),
    ("punctuation", 0x2000, 0x203F),
    ("punctuation", 0x2190, 0x2193),
    ("punctuation", 0x2502, 0x2502),
    ("block", 0x2588, 0x2588),  # the two of which progress bars are made
    ("block", 0x2591, 0x2591),
    ("symbol", 0x2040, 0x27BF),
    ("CJK punctuation", 0x3000, 0x301F),
    ("CJK punctuation", 0xFF01, 0xFF1F),
    ("kana", 0x3040, 0x30FF),
    ("Han", 0x4E00, 0x9FFF),
    ("Hangul", 0xAC00, 0xD7A3),
    ("undecodable", 0xD800, 0xDFFF),
    ("undecodable", 0xFFFD, 0xFFFD),
    ("emoji", 0x1F300, 0x1F6FF),
    ("other, 2 bytes", 0x0080, 0x07FF),
    ("other, 3 bytes", 0x0800, 0xFFFF),
    ("other, 4 bytes", 0x10000, 0x10FFFF),
)

# The cost of a character: its row is the kind before it, its column its own kind, in the same order.
# fmt: off
PAIRS = {
    "aeilno":       ( 12,   3,   3,   2,  33,  50,  67,  84,  94,  81, 152,  80,  73, 129,  82,   0),
    "crs":          (  2,   2,   7,  48,   6,  72,  75, 112, 101,  65,  73,  75,  50,  50,  97,   0),
    "hmptu":        (  2,  14,  17,  63, 171,  50,  94,  97, 121,  70, 115,  56,  75,  79, 146,   0),
    "bdfgvwxy":     (  2,  38,  22,  77,  50,  74, 104,  91,  82,  54,  71,  58,  77,  92, 123,   0),
    "jkqz":         ( 57,  44,  43, 119, 165,  85, 124, 121, 100, 126,  96,  74, 102, 138, 105,  59),
    "capital":      ( 12,   1,   2,   5,  56,   8,  12,  88,  78,  50,  83,  74, 121, 105, 152,   0),
    "rare capital": (  3,  18,   6, 119, 108,  24, 124, 117,  67,  58,  57,  73,  75, 115, 131,  26),
    "digit":        (106,  96,  96, 108, 126, 107,  95,   7, 100, 100, 125, 124, 103,  64,  96,   0),
    "3 digits":     ( 95, 107, 103,  98, 102,  89,  91, 101, 101,  84, 123, 131, 102, 111, 103,   0),
    "space":        ( 10,   0,   0,  12, 105,  22,  16, 107, 118,  12,  45,  77,  31,  30,  11,  18),
    "newline":      ( 94,  73,  84, 120,  76,  62,  47,  73,  78,  61,  18, 100, 126, 139,  71,  10),
    "joiner":       ( 41,  28,  18,  33,   8,  15,  65,  73,  88,  50,   8,   3,  22,  32,  37,  71),
    "closer":       (100,  49,  70,  78,  79,  85,  96,  71,  93,  75,  48,  26,  23,  40,  37,   9),
    "slash":        ( 75,  55,  14,  27,   7,  77, 102, 108, 104,  56,   6,  81,  27,  53,  25,   4),
    "symbol":       (106,  85, 105, 115,  98, 132, 137, 136, 110,  66,  25,  51,   5,  50,  40,  83),
    "non-ASCII":    ( 18,  19,  19, 114, 103, 128, 136, 165, 109,  50, 102,  93, 135,  95, 143,   0),
}
# fmt: on

SHAPE_COSTS = {"padded number": 50, "overlong word": 262}

SCRIPT_COSTS = {
    "ruled line": 7,
    "Vietnamese": 12,
    "Cyrillic": 20,
    "Arabic": 26,
    "Devanagari, Bengali": 27,
    "Georgian": 29,
    "Armenian, Hebrew": 30,
    "Greek": 31,
    "undecodable": 34,
    "other Indic": 37,
    "Thai": 41,
    "Khmer": 46,
    "Gurmukhi, Sinhala": 48,
    "Hangul": 50,
    "Myanmar": 52,
    "kana": 58,
    "simplified Han": 58,
    "block": 59,
    "Latin": 63,
    "extended Cyrillic": 74,
    "shared Han": 74,
    "punctuation": 101,
    "Oriya": 107,
    "CJK punctuation": 117,
    "traditional Han": 123,
    "uncommon Han": 164,
    "other, 2 bytes": 193,
    "symbol": 213,
    "emoji": 222,
    "rare Han": 230,
    "other, 3 bytes": 267,
    "rare Hangul": 267,
    "other, 4 bytes": 399,
}
