# Made-up goods. Prices have no currency.
version: 1
params:
  products_count: 10000
content:
  brand: { choice: [Ardeno, Belvik, Corvana, Dunmere, Elmora, Fenwyx, Halvio, Kelanta, Norivo, Ormeda, Selbrook, Toravia] }
  style: { choice: [Basic, Classic, Compact, Deluxe, Everyday, Light, Modern, Premium, Studio, Travel] }
  colour: { weighted: { black: 6, white: 5, grey: 4, blue: 4, red: 2, green: 2, brown: 1, yellow: 1 } }
  category: ${ref(kind).category}
  name: ${ref(brand)} ${ref(style)} ${ref(kind).name}
  item:
    let:
      vars: { kind: { ref: kind }, brand: { ref: brand } }
      in:
        record:
          name: ${brand} ${ref(style)} ${kind.name}
          brand: ${brand}
          category: ${kind.category}
          colour: { ref: colour }
          price: ${round(floor(kind.price * lognormal(0, 0.25)) + 0.99, 2)}
  product:
    let:
      vars:
        number: ${zipf(products_count, 1)}
        item: { keyed: { key: "${number}", of: { ref: item } } }
      in:
        record:
          sku: SKU-${100000 + number}
          name: ${item.name}
          brand: ${item.brand}
          category: ${item.category}
          colour: ${item.colour}
          price: ${item.price}
  line:
    let:
      vars:
        product: { ref: product }
        quantity: { weighted: { 1: 75, 2: 15, 3: 6, 4: 4 } }
      in:
        record:
          sku: ${product.sku}
          name: ${product.name}
          price: ${product.price}
          quantity: ${quantity}
          total: ${round(product.price * quantity, 2)}
  basket:
    let:
      vars:
        lines: { repeat: { times: "${1 + poisson(1.5)}", of: { ref: line } } }
      in:
        record:
          lines: ${lines}
          total: ${round(sum(map(lines, line, line.total)), 2)}
  kind:
    choice:
      - record: { name: Headphones, category: electronics, price: 80 }
      - record: { name: Keyboard, category: electronics, price: 55 }
      - record: { name: Monitor, category: electronics, price: 240 }
      - record: { name: Speaker, category: electronics, price: 65 }
      - record: { name: Camera, category: electronics, price: 480 }
      - record: { name: Charger, category: electronics, price: 22 }
      - record: { name: Tablet, category: electronics, price: 330 }
      - record: { name: Lamp, category: home, price: 38 }
      - record: { name: Blanket, category: home, price: 42 }
      - record: { name: Chair, category: home, price: 120 }
      - record: { name: Rug, category: home, price: 95 }
      - record: { name: Mirror, category: home, price: 60 }
      - record: { name: Shelf, category: home, price: 48 }
      - record: { name: Clock, category: home, price: 26 }
      - record: { name: Kettle, category: kitchen, price: 35 }
      - record: { name: Frying Pan, category: kitchen, price: 32 }
      - record: { name: Blender, category: kitchen, price: 70 }
      - record: { name: Knife Set, category: kitchen, price: 85 }
      - record: { name: Mug, category: kitchen, price: 9 }
      - record: { name: Toaster, category: kitchen, price: 40 }
      - record: { name: Teapot, category: kitchen, price: 24 }
      - record: { name: Jacket, category: clothing, price: 95 }
      - record: { name: Shirt, category: clothing, price: 30 }
      - record: { name: Scarf, category: clothing, price: 20 }
      - record: { name: Jeans, category: clothing, price: 60 }
      - record: { name: Sweater, category: clothing, price: 55 }
      - record: { name: Boots, category: clothing, price: 110 }
      - record: { name: Socks, category: clothing, price: 8 }
      - record: { name: Yoga Mat, category: sports, price: 28 }
      - record: { name: Backpack, category: sports, price: 58 }
      - record: { name: Tent, category: sports, price: 190 }
      - record: { name: Bicycle, category: sports, price: 520 }
      - record: { name: Helmet, category: sports, price: 50 }
      - record: { name: Water Bottle, category: sports, price: 15 }
      - record: { name: Racket, category: sports, price: 75 }
      - record: { name: Notebook, category: office, price: 6 }
      - record: { name: Pen, category: office, price: 4 }
      - record: { name: Desk, category: office, price: 260 }
      - record: { name: Stapler, category: office, price: 11 }
      - record: { name: Planner, category: office, price: 16 }
      - record: { name: Whiteboard, category: office, price: 45 }
      - record: { name: Puzzle, category: toys, price: 17 }
      - record: { name: Board Game, category: toys, price: 34 }
      - record: { name: Kite, category: toys, price: 19 }
      - record: { name: Train Set, category: toys, price: 62 }
      - record: { name: Building Blocks, category: toys, price: 40 }
      - record: { name: Hose, category: garden, price: 27 }
      - record: { name: Planter, category: garden, price: 21 }
      - record: { name: Spade, category: garden, price: 29 }
      - record: { name: Bench, category: garden, price: 170 }
      - record: { name: Watering Can, category: garden, price: 14 }
