import { useState } from 'react';

/** `order` places an order, and answers with all of them. */
export function Basket({ order }: { order: (item: string) => Promise<string[]> }) {
  const [items, setItems] = useState<string[]>([]);
  return (
    <>
      <button onClick={() => order('tea').then(setItems)}>Order tea</button>
      <ul>
        {items.map((item, position) => (
          <li key={position}>{item}</li>
        ))}
      </ul>
    </>
  );
}
