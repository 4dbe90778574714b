// The list of saved targets.

const SECOND_THOUGHT = 3000; // milliseconds for which Delete waits to be pressed again

// `ask` sends a command and shows its answer. `list` resolves to the names, if the robot gave them.
export function manageSavedTargets(ask, list) {
  const panel = document.getElementById("saved");
  const name = document.getElementById("name");

  async function refresh() {
    const names = await list();
    if (names) document.getElementById("targets").replaceChildren(...names.map(row));
  }

  function row(name) {
    const item = document.getElementById("saved-target").content.cloneNode(true);
    item.querySelector("span").textContent = name;
    item.querySelector("img").src = `portrait?${new URLSearchParams({ name })}`;
    item.querySelector(".load").onclick = () => ask("load", { name }, "Loading…", `Looking for ${name}.`);
    const button = item.querySelector(".delete");
    const arm = (armed) => (button.textContent = button.classList.toggle("armed", armed) ? "Sure?" : "Delete");
    button.onclick = async () => {
      if (button.classList.contains("armed")) {
        await ask("delete", { name }, "Deleting…", `Deleted ${name}.`);
        refresh();
      } else {
        arm(true);
        setTimeout(() => arm(false), SECOND_THOUGHT);
      }
    };
    return item;
  }

  panel.ontoggle = () => panel.open && refresh();
  document.getElementById("save").onsubmit = async (event) => {
    event.preventDefault();
    const typed = name.value.normalize().trim().replace(/\s+/g, "_");
    if (await ask("save", { name: typed }, "Saving…", `Saved as ${typed}.`)) {
      name.value = "";
      name.blur();
      refresh();
    }
  };
}
