"""Is this change in? One answer for undone and adopted alike, which the files overrule."""
