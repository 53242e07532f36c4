"""Writes the example files: an invented grocer whose customers have a few planted habits."""

import csv
import random
from pathlib import Path

# Most popular first.
PRODUCTS = """milk, bread, bananas, eggs, coffee, apples, cheese, yogurt, water, butter, tomatoes,
chocolate, onions, beer, pasta, chicken, orange juice, potatoes, rice, chips, tea, cereal, red wine,
lettuce, sugar, ham, jam, cookies, flour, lemons, tomato sauce, olive oil, sandwich, croissant,
parmesan, salsa, avocados, diapers, honey, tortillas, crackers, basil, baby wipes, mozzarella,
newspaper, curry paste, coconut milk, baking powder"""
NAMES = [name.strip() for name in PRODUCTS.split(",")]
SKUS = {name: f"P{number:03}" for number, name in enumerate(sorted(NAMES), 1)}

HABITS = [
    ("bread", "butter", "jam"),
    ("cereal", "milk"),
    ("pasta", "tomato sauce", "parmesan"),
    ("beer", "chips", "salsa"),
    ("flour", "sugar", "eggs", "baking powder"),
    ("tomatoes", "mozzarella", "basil"),
    ("diapers", "baby wipes"),
    ("tea", "lemons", "honey"),
]
LOCAL_HABITS = {
    "north": [("chicken", "rice", "curry paste", "coconut milk")],
    "south": [("red wine", "cheese", "crackers"), ("tortillas", "avocados", "salsa")],
    "station": [("coffee", "croissant", "newspaper"), ("sandwich", "water")],
}


def basket(rng: random.Random, store: str) -> list[str]:
    popularity = [1 / (rank + 4) for rank in range(len(NAMES))]
    items = rng.choices(NAMES, popularity, k=rng.randint(1, 4))
    for habits, chance in ((HABITS, 0.06), (LOCAL_HABITS[store], 0.15)):
        for habit in habits:
            if rng.random() < chance:
                items += [item for item in habit if rng.random() < 0.85]
    rng.shuffle(items)
    return list(dict.fromkeys(items))


def write(name: str, rows: list) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    rng = random.Random(1)
    stores = list(LOCAL_HABITS)
    write("baskets.csv", [basket(rng, rng.choice(stores)) for _ in range(1000)])
    write("products.csv", [("sku", "name"), *sorted((sku, name) for name, sku in SKUS.items())])

    lines = [("order_id", "store", "sku", "quantity")]
    for order_id in range(10001, 11501):
        store = rng.choice(stores)
        for item in basket(rng, store):
            quantity = rng.choices([1, 2, 3, -1], [75, 18, 6, 1])[0]  # -1 is a return.
            lines.append((order_id, store, SKUS[item], quantity))
    write("orders.csv", lines)


if __name__ == "__main__":
    main()
