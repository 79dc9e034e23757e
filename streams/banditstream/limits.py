"""Limits on input and state. docs/events.md lists them."""

RECORD_BYTES = 256 * 1024
ID_LENGTH = 256
IMPRESSION_ITEMS = 500
ARTICLE_CATEGORIES = 32
CATALOGUE_CATEGORIES = 10_000
LISTED_FEATURES = 160
LEANING_FEATURES = 8
SHARED_FEATURES = 2_048
FEATURE_SIZE = 1e6
TOP_K = 500
REQUEST_IDS = 10_000

# A user's row keeps the most telling entries when it is full.
USER_CATEGORIES = 128
USER_CLICKED = 2_000
USER_SHOWN = 256
USER_RECENT = 64
# Further pending joins get rows of their own, so that a bot's row stays small.
USER_JOIN_BYTES = 1536
