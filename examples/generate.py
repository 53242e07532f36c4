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

# Each department's products, with their prices.
DEPARTMENTS = {
    "baby": "baby wipes 2.4, diapers 9.5",
    "bakery": "bread 2.2, croissant 1.1",
    "dairy": "butter 2.6, cheese 4.8, eggs 2.9, milk 1.2, mozzarella 1.9, parmesan 4.5, yogurt 0.9",
    "drinks": "beer 6.5, coffee 3.4, orange juice 2.3, red wine 11.0, tea 2.5, water 0.8",
    "kiosk": "newspaper 2.0, sandwich 3.9",
    "meat": "chicken 7.2, ham 3.1",
    "pantry": """baking powder 0.7, cereal 3.2, coconut milk 1.6, curry paste 2.4, flour 1.1,
        honey 4.6, jam 2.7, olive oil 7.9, pasta 1.3, rice 2.1, sugar 1.2, tomato sauce 1.8,
        tortillas 1.9""",
    "produce": """apples 2.4, avocados 2.8, bananas 1.5, basil 1.4, lemons 1.3, lettuce 1.1,
        onions 1.2, potatoes 2.3, tomatoes 2.2""",
    "snacks": "chips 1.9, chocolate 1.7, cookies 2.1, crackers 1.6, salsa 2.3",
}
SHELVES = {
    name: (department, float(price))
    for department, products in DEPARTMENTS.items()
    for name, price in (product.strip().rsplit(" ", 1) for product in products.split(","))
}
CARDS_OF_A_STORE = 200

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
    departments = sorted((sku, SHELVES[name][0]) for name, sku in SKUS.items())
    write("departments.csv", [("sku", "department"), *departments])

    lines = [("order_id", "store", "sku", "quantity", "revenue", "card")]
    cards = random.Random(2)
    for order_id in range(10001, 11501):
        store = rng.choice(stores)
        card = f"C{stores.index(store) + 1}{cards.randrange(CARDS_OF_A_STORE):03}"
        for item in basket(rng, store):
            quantity = rng.choices([1, 2, 3, -1], [75, 18, 6, 1])[0]  # -1 is a return.
            revenue = f"{quantity * SHELVES[item][1]:.2f}"
            lines.append((order_id, store, SKUS[item], quantity, revenue, card))
    write("orders.csv", lines)


if __name__ == "__main__":
    main()
