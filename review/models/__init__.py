"""The records that a review stores, and the pure rules that derive statuses from them."""
