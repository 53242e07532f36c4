"""Files to and from fastmine's values."""
