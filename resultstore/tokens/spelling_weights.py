"""The tables of `spelling`, in hundredths of a token. `python -m benchmarks.fit_unusual` writes them."""

# The charge for an ASCII letter that is common between its neighbours, laid out as `weights.PAIRS` is.
# fmt: off
PAIR_CHARGES = {
    "aeilno":       ( -12,   -6,   -6,   -5,  -25,  -48,  -59,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "crs":          (  -5,   -5,   -9,  -35,   -8,  -62,  -64,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "hmptu":        (  -5,  -13,  -15,  -45, -115,  -48,  -76,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "bdfgvwxy":     (  -5,  -29,  -18,  -54,  -36,  -63,  -83,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "jkqz":         ( -41,  -33,  -32,  -81, -111,  -70,  -96,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "capital":      ( -23,  -16,  -16,  -18,  -51,    2,   -1,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "rare capital": ( -17,  -27,  -19,  -92,  -85,   -9,  -74,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "digit":        ( -84,  -77,  -77,  -85,  -97,  -85,  -77,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "3 digits":     ( -46,  -54,  -51,  -48,  -50,  -19,  -20,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "space":        (   6,   13,   13,    5,  -55,   10,   14,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "newline":      ( -45,  -31,  -39,  -62,  -33,   -1,    8,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "joiner":       ( -11,   -2,    4,   -5,   11,   29,   -3,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "closer":       ( -49,  -16,  -30,  -35,  -35,  -16,  -23,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "slash":        ( -33,  -20,    7,   -2,   11,  -11,  -27,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "symbol":       ( -53,  -39,  -52,  -59,  -48,  -47,  -50,    0,    0,    0,    0,    0,    0,    0,    0,    0),
    "non-ASCII":    (   4,    4,    4,  -58,  -51,  -44,  -49,    0,    0,    0,    0,    0,    0,    0,    0,    0),
}
# fmt: on
UNCOMMON_LETTER = 56  # on top of that
WIDE_GAP = 49

# always, if_capital, if_rare, pair_discount, triple_discount
SCRIPT_CHARGES = {
    "Arabic": (79, 0, 0, 50, 55),
    "Armenian, Hebrew": (59, 54, 0, 38, 39),
    "CJK punctuation": (99, 0, 0, 0, 0),
    "Cyrillic": (67, 39, 0, 25, 49),
    "Devanagari, Bengali": (79, 0, 0, 53, 53),
    "Georgian": (56, 0, 0, 22, 94),
    "Greek": (69, 55, 0, 34, 70),
    "Gurmukhi, Sinhala": (51, 0, 0, 28, 35),
    "Hangul": (53, 0, 0, 72, 1),
    "Khmer": (61, 0, 0, 76, 45),
    "Latin": (110, 0, 0, 0, 152),
    "Myanmar": (46, 0, 0, 33, 42),
    "Oriya": (0, 0, 32, 0, 0),
    "Thai": (54, 0, 61, 40, 68),
    "Vietnamese": (74, 126, 0, 0, 0),
    "extended Cyrillic": (0, 80, 0, 0, 99),
    "kana": (29, 0, 150, 36, 32),
    "other Indic": (89, 0, 0, 54, 66),
    "other, 2 bytes": (49, 0, 0, 0, 0),
    "other, 3 bytes": (0, 20, 0, 0, 0),
    "punctuation": (0, 0, 18, 0, 0),
    "ruled line": (0, 0, 0, 1, 0),
    "shared Han": (18, 0, 0, 55, 0),
    "simplified Han": (37, 0, 0, 129, 0),
    "traditional Han": (1, 0, 0, 0, 0),
    "undecodable": (0, 0, 0, 81, 0),
}
