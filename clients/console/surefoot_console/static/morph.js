// Makes an element match a newer copy of itself in place, so that focus, scrolling, selected text
// and collapsed frames stay. What is inside an element marked `data-keep` is left alone.

export function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  const valueChanged = old.getAttribute("value") !== next.getAttribute("value");
  copyAttributes(old, next);
  if (valueChanged && old instanceof HTMLInputElement && old !== document.activeElement) {
    old.value = next.value;
  }
  if (!old.hasAttribute("data-keep")) morphChildren(old, next);
}

function copyAttributes(old, next) {
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// A child is matched by its id, or else with the next one of its kind. None that stays is moved.
function morphChildren(old, next) {
  const kindOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unused = Map.groupBy(old.childNodes, kindOf);
  const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
  const pairs = [...next.childNodes].map((child) => [child, unused.get(kindOf(child))?.shift()]);
  for (const child of [...unused.values()].flat()) child.remove();

  let cursor = old.firstChild;
  for (const [child, match] of pairs) {
    // Text gives way to an element, which would lose its focus if it moved.
    while (match && isElement(match) && cursor !== match && !isElement(cursor)) {
      const text = cursor;
      cursor = cursor.nextSibling;
      old.append(text);
    }
    if (match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match ?? child, cursor);
    if (match) morph(match, child);
  }
}
