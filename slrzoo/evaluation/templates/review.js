// A clip may stand on several cards, so its edits are kept by its row in `manifest`.
const LABEL = manifest.columns.indexOf("label");
const labels = new Map(), leftOut = new Set();
const editors = [...document.querySelectorAll(".edit")], saving = document.getElementById("saving");
let unsaved = false;

function show(message) {
  for (const editor of editors) {
    const row = +editor.dataset.row, [text, box] = editor.querySelectorAll("input");
    if (text !== document.activeElement) text.value = labels.get(row) ?? manifest.data[row][LABEL];
    text.disabled = box.checked = leftOut.has(row);
    editor.classList.toggle("changed", labels.has(row) || leftOut.has(row));
  }
  const relabelled = [...labels.keys()].filter(row => !leftOut.has(row)).length;
  saving.lastElementChild.textContent = message ?? `${relabelled} relabelled, ${leftOut.size} left out.`;
}

for (const editor of editors) {
  const row = +editor.dataset.row, [text, box] = editor.querySelectorAll("input");
  const edited = () => { unsaved = true; show(); };
  const relabel = label => {
    if (label && label !== manifest.data[row][LABEL]) labels.set(row, label); else labels.delete(row);
    edited();
  };
  text.addEventListener("input", () => relabel(text.value.trim()));
  text.addEventListener("blur", () => show());
  box.addEventListener("change", () => { box.checked ? leftOut.add(row) : leftOut.delete(row); edited(); });
  editor.querySelector("button")?.addEventListener("click", event => relabel(event.currentTarget.value));
}

// Text that looks like a formula gets a leading ', which slrzoo takes off when it reads the table.
const cell = value => `"${String(value).replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

saving.firstElementChild.addEventListener("click", () => {
  const rows = manifest.data
    .map((cells, row) => cells.with(LABEL, labels.get(row) ?? cells[LABEL]))
    .filter((_, row) => !leftOut.has(row));
  const lines = [manifest.columns, ...rows].map(cells => cells.map(cell).join(",") + "\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = manifest.name;
  link.click();
  unsaved = false;
  show(`${manifest.name} is among your downloads. Train with it as the dataset's root.`);
});
addEventListener("beforeunload", event => { if (unsaved) event.preventDefault(); });
show();
