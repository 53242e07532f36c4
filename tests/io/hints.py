import re


def hints_in(message):
    """Each set of options that a message offers, as the keyword arguments that it prints."""
    return [
        eval(f"dict({one})") for one in re.findall(r"(?:Give|; or) (\w+=.*?) if ", str(message))
    ]
