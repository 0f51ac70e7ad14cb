/** On templates, on joined Nodes and on what kubellows creates for a group, with the group's id as its value. */
export const GROUP_LABEL = "kubellows.dev/group";
